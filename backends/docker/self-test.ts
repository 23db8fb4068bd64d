import { randomUUID } from 'node:crypto';
import { refuseUnknown } from '../../events/errors.js';
import { type Handshake, pinMismatches } from '../../events/report.js';
import { isOurs } from '../../events/resource.js';
import type { Host } from '../host.js';
import type { CallContext, Intent } from '../provider.js';
import { CreateWindowExpired } from './create.js';
import { type DockerHostOptions, dockerHost, hostOptionNames } from './host.js';

/** Options of {@link selfTest}. The network is always off. */
export interface SelfTestOptions extends Omit<DockerHostOptions, 'network'> {
  /** Turns `no-new-privileges` off, as the host param of this name does. */
  readonly allowNewPrivileges?: boolean;
  /** Gives up. The container is still removed. */
  readonly signal?: AbortSignal;
  /** Hears of slow work, such as a pull. */
  onProgress?(text: string): void;
}

/** What {@link selfTest} found. */
export interface SelfTestResult {
  /** The image works as a host, and its handshake fits the pin. */
  readonly ok: boolean;
  readonly handshake: Handshake;
  /** Each way in which the handshake contradicts the pin, in words. */
  readonly mismatches: readonly string[];
}

const CALL_TIMEOUT_MS = 5 * 60_000;

/**
 * Runs an image's handshake in a container with no network, compares it with `pin`, and removes the container. It
 * throws if the image cannot be run at all, or if the removal is not confirmed.
 */
export async function selfTest(options: SelfTestOptions): Promise<SelfTestResult> {
  refuseUnknown('selfTest', options, [
    ...hostOptionNames.filter((name) => name !== 'network'),
    'allowNewPrivileges',
    'signal',
    'onProgress',
  ]);
  const { signal: given, onProgress, allowNewPrivileges = false, ...settings } = options;
  const host = dockerHost({ ...settings, network: 'none' });
  const { pin = {} } = settings;
  const unwanted = given ?? new AbortController().signal;
  const contextOf = (signal: AbortSignal): CallContext => ({
    signal,
    unwanted,
    params: { allowNewPrivileges },
    progress: (text) => onProgress?.call(options, text),
    count() {},
  });
  await host.check?.({});
  const intent = intentOf(randomUUID());
  // The caller's signal ends a pull, but never a create that has been sent: it could land after the search below.
  const create = (): ReturnType<Host['create']> =>
    host.create(intent, contextOf(AbortSignal.timeout(host.timeoutsMs?.create ?? CALL_TIMEOUT_MS)));
  try {
    const { id } = await create().catch((error: unknown) =>
      error instanceof CreateWindowExpired ? create() : Promise.reject(error),
    );
    const handshake = await host.handshake(id, pin, contextOf(given ?? AbortSignal.timeout(CALL_TIMEOUT_MS)));
    const mismatches = pinMismatches(pin, handshake);
    return { ok: mismatches.length === 0, handshake, mismatches };
  } finally {
    await removeAll(host, intent, contextOf(AbortSignal.timeout(CALL_TIMEOUT_MS)));
  }
}

function intentOf(run: string): Intent {
  const expiresAt = Date.now() + CALL_TIMEOUT_MS;
  const labels = { owner: 'self-test', run, expiry: String(Math.ceil(expiresAt / 1000)) };
  return { name: `closeout-self-test-${run}`, labels, idempotencyKey: run, expiresAt, dependencies: {} };
}

/** Removes the self-test's container. It searches by label, since a create that failed may still have made one. */
async function removeAll(host: Host, intent: Intent, context: CallContext): Promise<void> {
  try {
    const { resources } = await host.list(intent, null, context);
    for (const { id } of resources.filter((resource) => isOurs(resource, intent))) {
      await host.delete(id, null, context);
      if (await host.inspect(id, context)) throw new Error('It is still there.');
    }
  } catch (cause) {
    throw new Error(`Cannot confirm that the container is gone. Run: docker rm -fv ${intent.name}`, { cause });
  }
}
