import type { OutputPage, TaskSpec } from '../backends/host.js';
import type { Secrets } from '../backends/provider.js';
import { ProviderError } from '../events/errors.js';
import type { FakeBackend } from '../fake-backend/backend.js';
import { callNames, FaultScript } from '../fake-backend/faults.js';
import type { LiveWorld } from '../fake-backend/live-world.js';
import { mapValues } from '../util/map-values.js';
import type { CheckedScenario, Nonsense } from './scenario.js';
import { namedSecret, secretOf } from './secrets.js';

type Method = (...args: unknown[]) => Promise<unknown>;

/** The same shape, with text for all that is no text, and a number for all that is. */
function withWrongTypes(value: unknown, text: string): unknown {
  if (typeof value === 'string') return 7;
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return text;
  if (Array.isArray(value)) return [text];
  return mapValues(value as Record<string, unknown>, (field) => withWrongTypes(field, text));
}

function nonsenseFor(answer: unknown, kind: Nonsense['answer'], text: string): unknown {
  if (kind === 'nothing') return undefined;
  if (kind === 'text') return text.repeat(500);
  if (kind === 'wrong-types') return withWrongTypes(answer, text);
  if (kind !== 'unreadable') throw kind === 'throws-text' ? text : undefined;
  const fail = (): never => {
    throw new Error(text);
  };
  return new Proxy({}, { get: (_, key) => (key === 'then' ? undefined : fail()) });
}

/** The fake backend as a careless adapter would present it: with nonsense for answers, and secrets in its text. */
export function unrulyBackend(
  backend: FakeBackend,
  live: LiveWorld,
  scenario: CheckedScenario,
  named: readonly string[],
): FakeBackend {
  const { nonsense = [], quotesSecrets = false, providers = {} } = scenario;
  const script = new FaultScript(nonsense);
  /** The secrets that each host was given for its task. */
  const given = new Map<string, string[]>();

  /** An adapter can read the named secrets as the controller does, and knows those of the resource that it is asked about. */
  function quotation(resource: string, id: string | undefined): string {
    if (!quotesSecrets) return '';
    const { oneTimeSecret, rereadableSecret } = providers[resource] ?? {};
    const own = id !== undefined && (oneTimeSecret || rereadableSecret) ? [secretOf(id)] : [];
    return ` (with ${[...named.map(namedSecret), ...own, ...(given.get(id ?? '') ?? [])].join(' and ')})`;
  }

  function wrap(resource: string, name: string, method: Method, hostId?: string): Method {
    const call = callNames[name] ?? name;
    return (...args) => {
      const id = hostId ?? (typeof args[0] === 'string' ? args[0] : undefined);
      if (call === 'execute') given.set(id ?? '', Object.values((args[1] as TaskSpec).secrets.env ?? {}));
      const kind = script.next(resource, call)?.answer;
      if (kind === 'throws-at-once') throw new TypeError(`nonsense${quotation(resource, id)}`);
      return method(...args).then(
        (answer) => {
          if (kind !== undefined) {
            const runId = live.provider(resource).created.find((one) => one.id === id)?.labels.run;
            if (runId && ['execute', 'report', 'finish'].includes(name)) live.garbledReports.add(runId);
            return nonsenseFor(answer, kind, `nonsense${quotation(resource, id)}`);
          }
          if (name === 'interact') return wrapAll(resource, answer as object, id);
          // A task can only print the secrets that it was given.
          const quoted = quotesSecrets ? (given.get(id ?? '') ?? []).join(' ') : '';
          if (name === 'exec') return { ...(answer as object), stderr: quoted };
          if (name !== 'output' || quoted === '') return answer;
          // Single bytes, so that every secret is cut in two.
          const { chunks, cursor } = answer as OutputPage;
          const bytes = chunks.length > 0 ? [...Buffer.from(quoted)] : [];
          return {
            chunks: [...chunks, ...bytes.map((byte) => ({ stream: 'stderr', bytes: Uint8Array.of(byte) }))],
            cursor,
          };
        },
        (error: unknown) => {
          if (error instanceof Error) error.message += quotation(resource, id);
          throw error;
        },
      );
    };
  }

  function wrapAll(resource: string, methods: object, hostId?: string): object {
    return Object.fromEntries(
      Object.entries(methods).map(([name, value]) => [
        name,
        typeof value === 'function' && !['manualRestore', 'readFiles', 'workspacePath'].includes(name)
          ? wrap(resource, name, value, hostId)
          : value,
      ]),
    );
  }

  const secretsOf =
    (resource: string) =>
    async (id: string): Promise<Secrets> => {
      const exists = live.provider(resource).created.some((one) => one.id === id && one.alive);
      if (!exists) throw new ProviderError('refused', `404 no such ${resource}`);
      return { env: { [`${resource.toUpperCase()}_SECRET`]: secretOf(id) } };
    };
  const wrapped = Object.entries(backend.providers).map(([resource, provider]) => {
    const whole = providers[resource]?.rereadableSecret ? { ...provider, secrets: secretsOf(resource) } : provider;
    return [resource, quotesSecrets || nonsense.length > 0 ? wrapAll(resource, whole) : whole];
  });
  return {
    ...backend,
    providers: Object.fromEntries(wrapped),
    heal() {
      backend.heal();
      script.heal();
    },
  };
}
