// A toy provider of hosts, which answers the core's commands with the core's replies.

export function toyCloud() {
  const hosts = new Map();
  let created = 0;
  let deletes = 0;

  const calls = {
    create({ intent: { name, labels } }) {
      const id = `host-${++created}`;
      hosts.set(id, { id, name, labels, revision: null });
      return { kind: 'created', id, hasSecrets: false };
    },
    list: () => ({ kind: 'listed', resources: [...hosts.values()], complete: true }),
    inspect: ({ id }) => ({ kind: 'inspected', resource: hosts.get(id) ?? null }),
    delete({ id }) {
      if (++deletes === 1) return { kind: 'failed', error: { kind: 'try-later', message: '503' } };
      return { kind: 'deleted', found: hosts.delete(id) };
    },
    handshake: () => ({ kind: 'handshake', handshake: { runtimeId: 'toy', tools: {}, assets: {} } }),
    stage: () => ({ kind: 'staged', staged: { digest: '0'.repeat(64), files: 0, bytes: 0 } }),
    execute: () => ({
      kind: 'report',
      report: { state: 'ended', result: { exitCode: 0, signal: null, durationMs: 5 } },
    }),
  };
  return { call: async (command) => calls[command.call](command), counts: () => ({ created, alive: hosts.size }) };
}
