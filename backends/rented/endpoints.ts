import { ProviderError } from '../../events/errors.js';
import type { CallContext } from '../provider.js';

/** Where one sandbox takes commands and files. It is apart from the API that makes sandboxes, and has its own token. */
export interface Endpoint {
  readonly url: string;
  readonly token: string | null;
  /** How long it may be used before it is looked up again. */
  readonly keepMs: number;
}

type Send<Result> = (endpoint: Endpoint) => Promise<Result>;
export type Reach = <Result>(id: string, context: CallContext, send: Send<Result>) => Promise<Result>;

const didNothing = (error: unknown): error is ProviderError =>
  error instanceof ProviderError && error.kind !== 'unknown';

/** From a host's call, `refused` would blame the caller, and would give up on a file that another try can still save. */
function asPlatformFailure(error: unknown): never {
  if (!didNothing(error) || error.kind === 'try-later') throw error;
  throw new ProviderError('try-later', error.message, { cause: error, resourceOnly: true });
}

/** Keeps each sandbox's endpoint between calls. It is forgotten at any failure: it may have moved, or lost its token. */
export function reachThrough(find: (id: string, context: CallContext) => Promise<Endpoint>): Reach {
  const kept = new Map<string, { readonly endpoint: Endpoint; readonly staleAt: number }>();

  async function attempt<Result>(id: string, context: CallContext, send: Send<Result>): Promise<Result> {
    for (const [other, { staleAt }] of kept) if (staleAt <= Date.now()) kept.delete(other);
    const known = kept.get(id)?.endpoint;
    const endpoint = known ?? (await find(id, context));
    if (known === undefined) kept.set(id, { endpoint, staleAt: Date.now() + endpoint.keepMs });
    try {
      return await send(endpoint);
    } catch (error) {
      kept.delete(id);
      if (known === undefined || !didNothing(error) || error.retryAfterMs !== undefined) throw error;
      return send(await find(id, context));
    }
  }

  return (id, context, send) => attempt(id, context, send).catch(asPlatformFailure);
}
