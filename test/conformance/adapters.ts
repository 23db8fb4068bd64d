import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import picomatch from 'picomatch';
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

/** A host that acts out each probe on the counter's time. `defect` names the one thing that it gets wrong. */
export function smallHost(defect = '') {
  const { provider, options, items, state } = smallProvider();
  const boxes = new Map();
  const box = (id) => {
    if (!items.has(id)) throw new ProviderError('refused', 'the host is gone');
    if (!boxes.has(id)) boxes.set(id, { files: new Map(), chunks: [] });
    return boxes.get(id);
  };
  const act = (at, argv) => {
    const probe = JSON.parse(argv[0]);
    for (const [path, file] of Object.entries(probe.files)) {
      at.files.set(path, typeof file === 'string' ? (at.files.get(path) ?? '') + file : file);
    }
    at.heartbeat = probe.heartbeat;
    for (const stream of ['stdout', 'stderr']) at.chunks.push({ stream, bytes: Buffer.from(probe[stream]) });
    return probe;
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
    stage: async (id) => box(id) && { digest: '', files: 0, bytes: 0 },
    async execute(id, task, { signal }) {
      const at = box(id);
      if (at.shutOut && defect !== 'executes after stop') throw new ProviderError('refused', 'shut out');
      if (!at.probe || defect === 'starts a task twice') begin(at, task, act(at, task.phases[0].argv));
      if (report(id).state === 'running') await new Promise((resolve) => signal.addEventListener('abort', resolve));
      if (defect === 'ends the task with the wait') end(at, { signal: 'SIGKILL' });
      return report(id);
    },
    async interact(id, task) {
      const at = begin(box(id), task, { durationMs: Number.POSITIVE_INFINITY });
      return {
        async exec({ argv }) {
          if (report(id).state === 'ended' && defect !== 'runs commands after finish') throw new Error('it has ended');
          const probe = act(at, argv);
          return probe.durationMs > 0 ? { exitCode: null, signal: 'SIGKILL' } : probe;
        },
        writeFile: async (path, bytes) => at.files.set(path, bytes.toString()),
        async finish(exitCode) {
          if (defect === 'lets finish undo a timeout') at.result = undefined;
          end(at, { exitCode, durationMs: 1 });
          return report(id);
        },
      };
    },
    report: async (id) => report(id),
    output: async (id, { cursor }) => ({ chunks: box(id).chunks.slice(+cursor), cursor: `${box(id).chunks.length}` }),
    async stop(id, { unstartedOnly }) {
      const at = box(id);
      at.shutOut ||= !at.probe;
      if (at.probe && !unstartedOnly) end(at, { signal: 'SIGKILL' });
      return at.shutOut ? 'shut-out' : 'started';
    },
    listFiles: async (id, pattern) =>
      [...box(id).files]
        .filter(([path]) => picomatch([pattern, `${pattern}/**`], { dot: defect !== 'hides dot files' })(path))
        .map(([path, file]) => ({ path, plain: !file.symlink, bytes: file.symlink ? 0 : Buffer.byteLength(file) })),
    async readFile(id, path, maxBytes) {
      const at = box(id);
      let file = at.files.get(path);
      if (path === at.heartbeat && defect === 'leaves children running') file = String(state.nowMs);
      if (file?.symlink && defect === 'follows symlinks') file = at.files.get(file.symlink);
      if (typeof file !== 'string') return { refused: file ? 'not-a-plain-file' : 'not-found' };
      const bytes = Buffer.from(file);
      if (bytes.length > maxBytes && defect !== 'ignores the byte limit') return { refused: 'too-large' };
      return { bytes: Readable.from([bytes]), sha256: () => createHash('sha256').update(bytes).digest('hex') };
    },
  };
  return { host, options: { ...options, argv: (probe) => [JSON.stringify(probe)] }, items };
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
