import { ProviderError } from '../../events/errors.js';
import { smallProvider } from './adapters.js';
import { smallSessions } from './small-sessions.js';
import { actOnFiles, fileCalls, writeFile } from './small-workspace.js';

/** A host that acts out each probe on the counter's time. `defect` names the one thing that it gets wrong. */
export function smallHost(defect = '') {
  const { provider, options, items, state } = smallProvider();
  const boxes = new Map();
  const box = (id) => {
    if (!items.has(id)) throw new ProviderError('refused', 'the host is gone');
    if (!boxes.has(id)) boxes.set(id, { files: new Map(), chunks: [] });
    return boxes.get(id);
  };
  const act = (at, argv, env) => {
    const probe = JSON.parse(argv[0]);
    const hasEnv = Object.entries(probe.expectsEnv ?? {}).every(([name, value]) => env[name] === value);
    if (!hasEnv) return { ...probe, exitCode: 9 };
    at.chunks.push({ stream: 'stdout', bytes: Buffer.from(actOnFiles(at, probe)) });
    at.heartbeat = probe.heartbeat;
    for (const stream of ['stdout', 'stderr']) at.chunks.push({ stream, bytes: Buffer.from(probe[stream]) });
    return probe;
  };
  const runPhases = (at, { phases, env, secrets }) => {
    let due = defect === 'runs only the first phase' ? phases.slice(0, 1) : phases;
    if (defect === 'swaps two phases') due = [...phases.slice(0, 2).reverse(), ...phases.slice(2)];
    let ending = null;
    for (const [index, { argv }] of due.entries()) {
      const isBare = index > 0 && defect === 'gives only the first phase its variables';
      const probe = act(at, argv, isBare ? {} : { ...env, ...secrets.env });
      if (!ending?.exitCode) ending = probe;
      if (probe.exitCode !== 0 && defect !== 'goes on after a failed phase') break;
    }
    return ending;
  };
  const begin = (at, { deadlineMs }, probe) => Object.assign(at, { startMs: state.nowMs, deadlineMs, probe });
  const end = (at, result) => {
    at.result ??= { exitCode: null, signal: null, durationMs: state.nowMs - at.startMs, ...result };
    if (defect === 'defaults the exit code to 0') at.result.exitCode ??= 0;
  };
  const report = (id) => {
    const at = box(id);
    if (!at.probe) return { state: 'not-started' };
    const { exitCode, signal, durationMs } = at.probe;
    const elapsedMs = state.nowMs - at.startMs;
    if (elapsedMs >= at.deadlineMs && defect !== 'misses the deadline') end(at, { signal: 'SIGKILL', timedOut: true });
    if (elapsedMs >= durationMs) end(at, { exitCode, signal });
    return at.result ? { state: 'ended', result: at.result } : { state: 'running' };
  };
  const host = {
    ...provider,
    handshake: async () => ({ runtimeId: 'memory', tools: {}, assets: {} }),
    ...fileCalls(box, defect, () => state.nowMs),
    async execute(id, task, { signal }) {
      const at = box(id);
      if (at.shutOut && defect !== 'executes after stop') throw new ProviderError('refused', 'shut out');
      if (!at.probe || defect === 'starts a task twice') begin(at, task, runPhases(at, task));
      if (report(id).state === 'running') await new Promise((resolve) => signal.addEventListener('abort', resolve));
      if (defect === 'ends the task with the wait') end(at, { signal: 'SIGKILL' });
      return report(id);
    },
    async interact(id, task) {
      const at = begin(box(id), task, { durationMs: Number.POSITIVE_INFINITY });
      return {
        async exec({ argv }) {
          if (report(id).state === 'ended' && defect !== 'runs commands after finish') throw new Error('it has ended');
          const probe = act(at, argv, task.env);
          return probe.durationMs > 0 ? { exitCode: null, signal: 'SIGKILL' } : probe;
        },
        writeFile: async (path, bytes) => writeFile(at, path, bytes, defect),
        async finish(exitCode) {
          if (defect === 'lets finish undo a timeout') at.result = undefined;
          end(at, { exitCode, durationMs: 1 });
          return report(id);
        },
      };
    },
    sessions: smallSessions({ box, act, begin, end, report, now: () => state.nowMs }, defect),
    report: async (id) => report(id),
    output: async (id, { cursor }) => ({ chunks: box(id).chunks.slice(+cursor), cursor: `${box(id).chunks.length}` }),
    async stop(id, { unstartedOnly }) {
      const at = box(id);
      at.shutOut ||= !at.probe;
      if (at.probe && !unstartedOnly) end(at, { signal: 'SIGKILL' });
      return at.shutOut ? 'shut-out' : 'started';
    },
  };
  return { host, options: { ...options, argv: (probe) => [JSON.stringify(probe)] }, items };
}
