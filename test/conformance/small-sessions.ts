import { ProviderError } from '../../events/errors.js';

/** The session calls of a small host, over its own functions. They lack `write` and `writeFile`, which no rule calls. */
export function smallSessions({ box, act, begin, end, report, now }, defect) {
  function cutOff(at, one, cause) {
    const exitCode = defect === 'gives a command that was cut off exit code 0' ? 0 : null;
    const timedOut = cause === 'timeout' || defect === 'calls a kill a timeout';
    for (const victim of defect === `ends every command at a ${cause}` ? at.commands.values() : [one]) {
      victim.ending ??= { exitCode, signal: 'SIGTERM', timedOut };
    }
  }

  function start(at, commandId, { argv, timeoutMs = Infinity }) {
    const known = at.commands.get(commandId);
    if (known && known.argv[0] !== argv[0] && defect !== 'takes another command for a repeat') {
      const kind = defect === 'does not sort the error for a taken id' ? 'unknown' : 'refused';
      throw new ProviderError(kind, 'another command has this id');
    }
    if (known && defect !== 'runs a repeated command again') return;
    const probe = act(at, argv, at.task.env);
    const chunks = ['stdout', 'stderr'].map((stream) => {
      const leaks = stream === 'stderr' && defect === "masks only a command's stdout";
      const secrets = leaks ? [] : Object.values(at.task.secrets.env);
      return { stream, bytes: Buffer.from(secrets.reduce((text, one) => text.replaceAll(one, '***'), probe[stream])) };
    });
    const ending = probe.durationMs > 0 ? undefined : { exitCode: probe.exitCode, signal: null, timedOut: false };
    at.commands.set(commandId, { argv, chunks, ending, dueMs: now() + timeoutMs });
  }

  return {
    async open(id, task) {
      Object.assign(begin(box(id), task, { durationMs: Infinity }), { task, commands: new Map() });
      return report(id);
    },
    async command(id, { commandId, spec, cursor }) {
      const at = box(id);
      if (spec) start(at, commandId, spec);
      const one = at.commands.get(commandId);
      if (!one) return { state: 'not-started', chunks: [], cursor };
      if (now() >= one.dueMs && defect !== "ignores a command's timeout") cutOff(at, one, 'timeout');
      const chunks = cursor === null ? one.chunks : [];
      if (one.ending && defect === "gives a command's output only once") one.chunks = [];
      return { state: one.ending ? 'ended' : 'running', ending: one.ending, chunks, cursor: 'all' };
    },
    async kill(id, commandId) {
      if (defect !== 'ignores a kill') cutOff(box(id), box(id).commands.get(commandId), 'kill');
    },
    async finish(id, exitCode) {
      const at = box(id);
      if (at.result && defect === 'refuses a second finish') throw new ProviderError('refused', 'it has ended');
      if (defect === 'lets a second finish change the exit code') at.result = undefined;
      if (defect === 'forgets its commands at finish') at.commands.clear();
      end(at, { exitCode });
      return report(id);
    },
  };
}
