import { isInteractive, type LoggedRequest, retryIdOf } from '../events/request.js';
import { isClosed } from './queries.js';
import type { RunState } from './state.js';

/** The second attempt at a run. Its id is fixed, so two drivers that both decide on it make one run. */
export interface Retry {
  readonly runId: string;
  readonly retryOf: string;
  readonly request: LoggedRequest;
}

/**
 * The retry that a run is owed, if any: it asked for one, the platform is known to have failed it, it was not cancelled,
 * and every resource is verified gone. An interactive task can only be retried by the process that has its function.
 */
export function retryOf(state: RunState, { hasFunction }: { readonly hasFunction: boolean }): Retry | undefined {
  const { plan, position, context } = state;
  if (isInteractive(plan.request) && !hasFunction) return undefined;
  if (!plan.request.retry || plan.attempt !== 1 || context.cancelled || !isClosed(state)) return undefined;
  if (position.value.task !== 'unavailable' && !context.task.lossConfirmed) return undefined;
  if (plan.inventory.some(({ resource }) => position.of(resource) === 'writtenOff')) return undefined;
  return { runId: retryIdOf(plan.labels.run), retryOf: plan.labels.run, request: plan.request };
}
