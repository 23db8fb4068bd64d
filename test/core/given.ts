import { createPlan, initialState, interpret, pending, recordOf, step, toStored } from '../../core.js';

export const start = Date.UTC(2026, 0, 5, 10);

/** A run with one host, driven by hand through the pure core. */
export function given({ host = {}, request = {}, resources = [{ resource: 'host', ...host }] } = {}) {
  const plan = createPlan({
    runId: 'run-1',
    owner: 'us',
    now: start,
    request: { phases: [{ name: 'task', argv: ['true'] }], deadlineMs: 60_000, ...request },
    resources,
  });
  const run = {
    plan,
    now: start,
    state: initialState(plan),
    events: [],
    inFlight: [],
    get record() {
      return recordOf(run.events);
    },
    take(event) {
      const stepped = step(run.state, event, run.now);
      if (stepped === null) return false;
      run.state = stepped.state;
      run.events.push(toStored(event, stepped));
      return true;
    },
    /** Does what is due, waiting as long as it takes, until a call goes out. Undefined if the run comes to rest. */
    nextCall() {
      for (;;) {
        const listed = pending(run.state).filter(({ at, until = Infinity }) => Math.max(at, run.now) < until);
        const [due] = listed.toSorted((a, b) => Math.max(a.at, run.now) - Math.max(b.at, run.now));
        if (due === undefined) return undefined;
        run.now = Math.max(run.now, due.at);
        run.take(due.event);
        if (due.command) return due.command;
      }
    },
    reply(command, reply) {
      run.take(interpret(run.state, command, reply));
    },
    /** Expects this call next, and answers it. */
    answer(call, reply) {
      const command = run.nextCall();
      if (command?.call !== call) throw new Error(`expected ${call}, but the core sent ${command?.call}`);
      run.reply(command, reply);
      return run;
    },
    ours: (revision = '1') => ({ id: 'h1', name: plan.inventory[0].name, labels: plan.labels, revision }),
    /** Goes as far as the execute, and gives that command. */
    execute() {
      run.answer('create', { kind: 'created', id: 'h1', hasSecrets: false });
      run.answer('handshake', { kind: 'handshake', handshake: { runtimeId: 'r', tools: {}, assets: {} } });
      run.answer('stage', { kind: 'staged', staged: { digest: '', files: 0, bytes: 0 } });
      return run.nextCall();
    },
  };
  run.take({ type: 'run.requested', data: plan });
  return run;
}

export const ended = (result) => ({
  kind: 'report',
  report: { state: 'ended', result: { exitCode: 0, signal: null, durationMs: 5, ...result } },
});
export const failed = (kind, more = {}) => ({ kind: 'failed', error: { kind, message: kind, ...more } });
