import type { Backend } from '../../backends/backend.js';
import type { Host, Session, SessionCalls } from '../../backends/host.js';
import type { Provider, SharedProvider } from '../../backends/provider.js';
import type { NewEvent } from '../../events/event.js';
import type { Call } from '../calls/call.js';
import { CallError } from '../calls/call.js';
import type { Journal } from '../log/journal.js';
import { outOfReach } from '../requests/plan.js';
import type { TaskFunction } from '../requests/request.js';
import type { RunListeners } from '../runtime/listeners.js';
import type { Runtime } from '../runtime/runtime.js';
import type { RunSecrets } from './secrets.js';

/** A run in the hands of a driver: all that making its calls needs. */
export interface DrivenRun {
  readonly runtime: Runtime;
  readonly backend: Backend;
  readonly journal: Journal;
  readonly secrets: RunSecrets;
  readonly listeners: RunListeners;
  readonly task: TaskFunction | undefined;
  /** Why each resource that this driver must not touch is out of its reach. */
  readonly unreachable: ReadonlyMap<string, string> | undefined;
  /** An interactive task's session, once this driver has opened it. */
  session?: Session;
  newCall(resource: string): Call;
  /** Steps an event of the caller's, and waits until it is durable. False if the chart refuses it. */
  commit(event: NewEvent): Promise<boolean>;
}

/** The part of that which a session's handle has too. */
export type CallingRun = Pick<DrivenRun, 'runtime' | 'backend' | 'secrets' | 'unreachable' | 'newCall'> & {
  readonly journal: Pick<Journal, 'state'>;
  /** It made no create, so it has none of the secrets that only a create's answer holds. */
  readonly isHandle?: boolean;
};

/** The provider that a resource was planned with. */
export function providerOf({ backend, journal, unreachable }: CallingRun, resource: string): Provider | SharedProvider {
  const problem = unreachable?.get(resource) ?? outOfReach(backend, journal.state.plan, resource);
  if (problem !== undefined) throw new CallError('refused', problem);
  return backend.providers[resource] as Provider | SharedProvider;
}

export function sessionsOf({ sessions }: Host): SessionCalls {
  if (sessions === undefined) throw new CallError('refused', "this controller's host has no sessions");
  return sessions;
}
