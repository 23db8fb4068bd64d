import { createController } from '../../dist/index.js';

/** A service with jobs and a session. It is correct, but for the one bug that is named. */
export function serviceWith(bug?: string) {
  const has = (name) => bug === name;
  return ({ options, data }) => {
    const controller = createController(options);
    const ignore = () => {};
    const memory = new Map();
    const runIds = has('jobs known only in memory') ? memory : data;
    const fresh = () => data.set('count', (data.get('count') ?? 0) + 1).get('count');
    if (!has('no cleanup at start-up')) controller.cleanup().catch(ignore);

    function answerOf({ task, cleanup }) {
      let { outcome } = task;
      if (has('a false success') && outcome === 'failure') outcome = 'success';
      if (has('a lost host blamed on the task') && outcome === 'unresolved') outcome = 'failure';
      let cleanedUp = cleanup.status === 'verified';
      if (has('a hidden cleanup failure')) cleanedUp ||= Object.values(cleanup.resources).some((one) => one.resting);
      if (has("only the host's cleanup looked at")) cleanedUp ||= cleanup.resources.host.status === 'removed';
      return { outcome, cleanedUp };
    }

    async function start(id, argv) {
      const runId = has('a new id for each retry of a request') ? `${id}-${fresh()}` : id;
      runIds.set(id, runId);
      const abort = memory.get(`abort ${id}`) ?? new AbortController();
      memory.set(`abort ${id}`, abort);
      const signal = has('an ignored abort') ? undefined : abort.signal;
      await controller.start({ id: runId, argv, input: null }, { signal });
    }

    return {
      async submit(id, argv) {
        if (!has('a job accepted before it is logged')) return start(id, argv);
        options.clock.after(50, () => start(id, argv).catch(ignore));
        if (!data.has(id)) data.set(id, null);
      },
      async read(id) {
        if (!runIds.has(id)) return null;
        if (runIds.get(id) === null) return { outcome: null };
        const answer = data.get(`answer ${id}`) ?? answerOf(await controller.record(runIds.get(id)));
        if (has('an answer cached too early')) data.set(`answer ${id}`, answer);
        return answer;
      },
      async cancel(id) {
        if (has('a cancel that never answers')) await new Promise(ignore);
        if (has('an ignored abort') || has('a cancel that only this process knows of'))
          return memory.get(`abort ${id}`)?.abort();
        await controller.cancel(runIds.get(id) ?? id);
      },
      async exec(session, call, argv) {
        const sandbox = await controller.open({ id: session, input: null, deadlineMs: 7_200_000 });
        let id = `call-${call}`;
        if (has('a tool call sent twice')) id = `call-${fresh()}`;
        if (has("a tool call's id kept only in memory")) id = memory.get(call) ?? `call-${fresh()}`;
        memory.set(call, id);
        const result = await sandbox.exec(argv, { id });
        return has("a command's failure swallowed") ? { ...result, exitCode: result.exitCode && 0 } : result;
      },
      async finish(session) {
        const sandbox = await controller.attach(session);
        return has('a finish that leaves the session open') ? null : answerOf(await sandbox.finish());
      },
      async shutDown() {
        if (has('a shutdown that cancels the jobs'))
          for (const [key, abort] of memory) if (String(key).startsWith('abort')) abort.abort();
        await controller.close({ graceMs: 200 });
      },
    };
  };
}

/** Each bug, and the rule that it breaks. */
export const plantedBugs = {
  'a false success': 'outcome-true',
  'an ignored abort': 'cancel-stops',
  'a tool call sent twice': 'command-runs-once',
  'no cleanup at start-up': 'nothing-abandoned',
  'a new id for each retry of a request': 'job-runs-once',
  'a hidden cleanup failure': 'cleanup-true',
  "only the host's cleanup looked at": 'cleanup-true',
  'a lost host blamed on the task': 'outcome-true',
  'jobs known only in memory': 'job-kept',
  'a job accepted before it is logged': 'job-kept',
  'an answer cached too early': 'tells-the-end',
  'a cancel that only this process knows of': 'cancel-stops',
  'a cancel that never answers': 'answers',
  'a shutdown that cancels the jobs': 'cancelled-only-if-asked',
  "a tool call's id kept only in memory": 'command-runs-once',
  "a command's failure swallowed": 'result-true',
  'a finish that leaves the session open': 'finish-ends',
};
