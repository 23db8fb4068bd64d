import { ProviderError } from '../../events/errors.js';

/** A switch that the suite can turn on and off. */
function disruption(state, key) {
  return { start: () => Object.assign(state, { [key]: true }), end: () => Object.assign(state, { [key]: false }) };
}

/** An in-memory API with pages of three, a correct provider for it, and every hook. Time is a counter. */
export function smallProvider({ lagMs = 0 } = {}) {
  const items = new Map();
  const idsByKey = new Map();
  const state = { nowMs: 0, made: 0, down: false, denied: false, deletesFail: false, answersLost: false };
  const reach = () => {
    if (state.down) throw new ProviderError('try-later', 'the API is down');
    if (state.denied) throw new ProviderError('refused', 'no permission');
  };
  const visible = () => [...items.values()].filter(({ bornMs }) => state.nowMs >= bornMs + lagMs);
  const provider = {
    scope: 'memory',
    instance: async () => 'the one map',
    idempotentCreate: true,
    readLagMs: lagMs,
    async create({ name, labels, idempotencyKey }) {
      reach();
      if (!idsByKey.has(idempotencyKey)) {
        const id = `item-${++state.made}`;
        idsByKey.set(idempotencyKey, id);
        items.set(id, { id, name, labels, revision: '1', bornMs: state.nowMs });
      }
      if (state.answersLost) throw new Error('socket hang up');
      return { id: idsByKey.get(idempotencyKey) };
    },
    async inspect(id) {
      reach();
      return structuredClone(visible().find((item) => item.id === id)) ?? null;
    },
    async list({ labels, name }, cursor) {
      reach();
      const all = visible().filter((item) => item.labels.owner === labels.owner && (!name || item.name === name));
      const end = Number(cursor) + 3;
      return { resources: all.slice(end - 3, end), next: end < all.length ? String(end) : null, complete: true };
    },
    async delete(id, revision) {
      reach();
      if (state.deletesFail) throw new ProviderError('try-later', 'deletes are failing');
      if (!items.has(id)) return 'not-found';
      if (revision !== null && revision !== items.get(id).revision) throw new ProviderError('stale', 'it moved on');
      items.delete(id);
      return 'accepted';
    },
    async secrets(id) {
      return { env: { TOKEN: `token of ${id}` } };
    },
  };
  const options = {
    outage: disruption(state, 'down'),
    denial: disruption(state, 'denied'),
    failDeletes: disruption(state, 'deletesFail'),
    loseCreateAnswers: disruption(state, 'answersLost'),
    moveRevision: (id) => Object.assign(items.get(id), { revision: '2' }),
    pageOverflow: 4,
    now: () => state.nowMs,
    sleep: async (ms) => Object.assign(state, { nowMs: state.nowMs + ms }),
  };
  return { provider, options, items, state };
}

/** A deployment with one live version, a correct shared provider for it, and every hook. */
export function smallDeployment() {
  const state = { version: 'v1', down: false, restoresFail: false };
  const reach = () => {
    if (state.down) throw new ProviderError('try-later', 'the API is down');
  };
  const provider = {
    scope: 'memory',
    async capture() {
      reach();
      return { snapshot: { versions: [{ id: state.version, percentage: 100 }] }, foreign: state.version !== 'ours' };
    },
    async change() {
      reach();
      state.version = 'ours';
    },
    async restore(_intent, baseline) {
      reach();
      if (state.restoresFail) throw new ProviderError('try-later', 'restores are failing');
      state.version = baseline.versions[0].id;
    },
    manualRestore: (baseline) => `deploy ${baseline.versions[0].id}`,
  };
  const options = {
    outage: disruption(state, 'down'),
    failRestores: disruption(state, 'restoresFail'),
    foreignChange: {
      start: () => Object.assign(state, { version: 'theirs' }),
      end: () => Object.assign(state, { version: 'v1' }),
    },
    sleep: async () => {},
  };
  return { provider, options, state };
}

export function rulesWith(status, result) {
  return result.rules.filter((rule) => rule.status === status).map(({ rule }) => rule);
}
