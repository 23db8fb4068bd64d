import { type Backend, type HostlessBackend, isShared } from '../../backends/backend.js';
import type { FileRead, Host } from '../../backends/host.js';
import type { CallContext, Page, Provider, SharedProvider } from '../../backends/provider.js';
import { readInTurn } from '../../backends/read-files.js';
import { systemClock } from '../../controller/runtime/system-clock.js';
import { CloseoutError, ProviderError } from '../../events/errors.js';
import type { Resource } from '../../events/resource.js';
import { callsOf } from '../../fake-backend/backend.js';
import {
  callNames,
  defaultFaultMs,
  type Fault,
  FaultScript,
  type ScriptedFault,
  transportOf,
} from '../../fake-backend/faults.js';
import type { FakeProvider } from '../../fake-backend/provider-state.js';
import type { Clock } from '../../util/clock.js';
import { checkScenario } from '../scenario.js';

/** Hooks for the faults that act on the controller or on time, and not on a provider. */
export interface InjectOptions {
  /** For `crash-before` and `crash-after`: ends the controller, as with `process.kill`. The call never answers. */
  readonly crash?: () => void;
  /** For `cancel`: cancels the run, for example by aborting its signal. */
  readonly cancel?: () => void;
  /** The clock that times the faults `late` and `slow`. */
  readonly clock?: Clock;
}

/** A backend whose calls fail on cue. */
export type FaultyBackend<Name extends string> = Backend<Name> & {
  /** Drops every fault that is left. */
  heal(): void;
  /** How often each call, such as `host.create`, has been made. */
  calls(): Record<string, number>;
};

const traitsOf = (provider: Provider | SharedProvider): FakeProvider => ({
  shared: isShared(provider),
  namesInstance: provider.instance !== undefined,
  readsInBulk: 'readFile' in provider,
});

const never = new Promise<never>(() => {});

function corrupted(read: FileRead): FileRead {
  if ('refused' in read) return read;
  const { bytes } = read;
  async function* damaged(): AsyncIterable<Uint8Array> {
    let isEmpty = true;
    for await (const chunk of bytes) {
      isEmpty &&= chunk.length === 0;
      yield Uint8Array.from(chunk, (byte) => byte ^ 1);
    }
    if (isEmpty) yield Uint8Array.of(0);
  }
  return { ...read, bytes: damaged(), sha256: () => read.sha256() };
}

/** Stands between a controller and one real provider. */
class Injector {
  readonly #provider: Provider | SharedProvider;
  readonly #options: InjectOptions;
  /** Resources hit by `relabelled`. A provider cannot change an owner, so reads only show them as someone else's. */
  readonly #relabelled = new Set<unknown>();

  constructor(provider: Provider | SharedProvider, options: InjectOptions) {
    this.#provider = provider;
    this.#options = options;
  }

  #shown<Seen extends Resource | null>(resource: Seen): Seen {
    if (resource === null || !this.#relabelled.has(resource.id)) return resource;
    return { ...resource, labels: { ...resource.labels, owner: 'someone-else' } };
  }

  #later({ ms = defaultFaultMs }: Fault, work: () => Promise<unknown>): void {
    // The caller already has its answer, so a failure of the delayed call is ignored.
    (this.#options.clock ?? systemClock).after(ms, () => void work().catch(() => {}));
  }

  async #interfere({ fault }: Fault, id: unknown, context: CallContext): Promise<void> {
    const provider = this.#provider;
    if (isShared(provider) || typeof id !== 'string') return;
    if (fault === 'relabelled') this.#relabelled.add(id);
    const found = fault === 'vanished' ? await provider.inspect(id, context) : null;
    if (found !== null) await provider.delete(id, found.revision, context);
  }

  async #answer(call: string, id: unknown, fault: Fault | undefined, send: () => Promise<unknown>): Promise<unknown> {
    if (fault?.fault === 'stale-revision' || (call === 'delete' && this.#relabelled.has(id)))
      throw new ProviderError('stale', '412 stale revision');
    if (fault?.fault === 'slow') this.#later(fault, send);
    if (fault?.fault === 'slow' || fault?.fault === 'ignored') return 'accepted';
    if (fault?.fault === 'skipped') return { resources: [], next: null, complete: true };
    if (fault?.fault === 'incomplete' && call === 'list') return { resources: [], next: null, complete: false };
    if (fault?.fault === 'incomplete') throw new ProviderError('unknown', 'the provider cannot tell');

    const answer = await send();
    if (fault?.fault === 'mismatch') return { ...(answer as object), runtimeId: 'another-runtime' };
    if (fault?.fault === 'corrupt') return corrupted(answer as FileRead);
    if (call === 'inspect') return this.#shown(answer as Resource | null);
    return call === 'list'
      ? { ...(answer as Page), resources: (answer as Page).resources.map((one) => this.#shown(one)) }
      : answer;
  }

  async call(
    call: string,
    args: readonly unknown[],
    fault: Fault | undefined,
    send: () => Promise<unknown>,
  ): Promise<unknown> {
    if (fault) await this.#interfere(fault, args[0], args.find((arg) => Object(arg).signal) as CallContext);
    const { effect, error } = transportOf(fault);
    if (fault && effect === 'late') this.#later(fault, send);
    const answer = effect === 'now' ? this.#answer(call, args[0], fault, send) : undefined;
    if (fault?.fault === 'cancel') this.#options.cancel?.();
    if (error === undefined) return answer;

    const done = answer?.catch(() => {});
    // An execute answers only when its task ends, and the connection is to break while the task runs.
    if (call !== 'execute') await done;
    if (fault?.fault.startsWith('crash-')) this.#options.crash?.();
    if (fault?.fault === 'hang' || fault?.fault.startsWith('crash-')) return never;
    throw new ProviderError(error.kind, error.message, {
      retryAfterMs: error.retryAfterMs,
      resourceOnly: fault?.fault === 'busy',
    });
  }
}

/** Makes the calls of a backend with no host fail on cue. */
export function injectFaults<Name extends string>(
  backend: HostlessBackend<Name>,
  faults: readonly ScriptedFault[],
  options?: InjectOptions,
): HostlessBackend<Name> & Pick<FaultyBackend<Name>, 'heal' | 'calls'>;
/** Puts the faults of a scenario file between a controller and real providers. `on` names the backend's own resources. */
export function injectFaults<Name extends string>(
  backend: Backend<Name>,
  faults: readonly ScriptedFault[],
  options?: InjectOptions,
): FaultyBackend<Name>;
export function injectFaults<Name extends string>(
  backend: Backend<Name> | HostlessBackend<Name>,
  faults: readonly ScriptedFault[],
  options: InjectOptions = {},
): (Backend<Name> | HostlessBackend<Name>) & Pick<FaultyBackend<Name>, 'heal' | 'calls'> {
  const entries: [string, Provider | SharedProvider][] = Object.entries(backend.providers);
  checkScenario({
    faults,
    providers: {
      key: null,
      runner: null,
      ...Object.fromEntries(entries.map(([name, one]) => [name, traitsOf(one)])),
    },
  });
  for (const { fault } of faults) {
    if (fault === 'other-instance')
      throw new CloseoutError('bad-request', 'Only the fake backend has another instance.');
    const hook = fault === 'cancel' ? 'cancel' : fault.startsWith('crash-') ? 'crash' : undefined;
    if (hook && options[hook] === undefined)
      throw new CloseoutError('bad-request', `The fault ${fault} needs the option "${hook}".`);
  }

  const script = new FaultScript(faults);
  const wrap = (resource: string, provider: Provider | SharedProvider): object => {
    const injector = new Injector(provider, options);
    const calls = callsOf(resource, traitsOf(provider));
    // A fault on `readFile` must meet every file, so files come in a stream only if a fault is about that.
    const readFiles: Host['readFiles'] = faults.some(({ on }) => on === `${resource}.readFiles`)
      ? (id, wanted, context) =>
          readInTurn(wanted.toReversed(), async (path, maxBytes) => {
            const send = (): Promise<FileRead> => (provider as Host).readFile(id, path, maxBytes, context);
            return (await injector.call(
              'readFiles',
              [id, context],
              script.next(resource, 'readFiles'),
              send,
            )) as FileRead;
          })
      : undefined;
    const faulty = (real: object): object =>
      new Proxy(real, {
        get(target, key) {
          if (key === 'readFiles') return readFiles;
          const value: unknown = Reflect.get(target, key);
          if (key === 'sessions' && value) return faulty(value);
          if (typeof value !== 'function') return value;
          const call = callNames[String(key)] ?? String(key);
          if (!calls.includes(call)) return value.bind(target);
          return (...args: unknown[]) =>
            injector.call(call, args, script.next(resource, call), async () => {
              const answer = await value.apply(target, args);
              return key === 'interact' ? faulty(answer) : answer;
            });
        },
      });
    return faulty(provider);
  };
  const providers = Object.fromEntries(
    entries.map(([name, provider]) => [name, wrap(name, provider)]),
  ) as Backend<Name>['providers'];
  return { ...backend, providers, heal: () => script.heal(), calls: () => Object.fromEntries(script.calls) };
}
