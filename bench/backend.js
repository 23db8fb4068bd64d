export const request = { argv: ['true'], input: null, maxOutputBytes: 0 };

/** SQLite's baseline has no cap on calls at once. The default cap would hold some runs back to a later commit. */
export const uncapped = { maxCallsPerScope: 1000 };

const ended = { state: 'ended', result: { exitCode: 0, signal: null, durationMs: 1 } };

/** A key, a host that needs it and a runner that needs the host. Each call answers at once, and is counted. */
export function noOpBackend({ taskEnd } = {}) {
  const counts = { calls: 0, started: 0 };
  const counted =
    (call) =>
    async (...args) => {
      counts.calls++;
      return call(...args);
    };
  function provider() {
    const made = new Map();
    return {
      scope: 'bench',
      create: counted(({ name, labels }) => {
        made.set(name, labels);
        return { id: name };
      }),
      inspect: counted((id) => (made.has(id) ? { id, name: id, labels: made.get(id), revision: '1' } : null)),
      list: counted(() => ({ resources: [], next: null, complete: true })),
      delete: counted((id) => (made.delete(id) ? 'accepted' : 'not-found')),
    };
  }
  const host = {
    ...provider(),
    handshake: counted(() => ({ runtimeId: 'bench', tools: {}, assets: {} })),
    stage: counted(() => ({ digest: '', files: 0, bytes: 0 })),
    execute: counted(() => {
      counts.started++;
      return taskEnd?.then(() => ended) ?? ended;
    }),
    sessions: { open: counted(() => ({ state: 'running' })) },
    // As a real host does, it holds the poll open while the task is silent.
    output: async () => {
      await taskEnd;
      return { chunks: [], cursor: null };
    },
  };
  const providers = { key: provider(), host, runner: provider() };
  return { name: 'bench', providers, dependsOn: { host: ['key'], runner: ['host'] }, counts };
}

/** One whole run, which must end well to count. */
export async function lifecycle(controller, given = request) {
  const record = await controller.run(given);
  if (record.phase !== 'complete') throw new Error(`A run ended as ${JSON.stringify(record)}`);
  return record;
}
