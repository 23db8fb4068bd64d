import type { ActorLogic, AnyActorScope } from 'xstate';
import type { OutputChunk } from '../../backends/host.js';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import type { Json } from '../../events/resource.js';
import type { RunRecord } from '../../projections/record.js';
import type { Controller } from '../controller.js';
import type { AcquireRequest, OpenRequest, RunRequest } from '../requests/request.js';
import type { HeldResources } from '../sessions/acquire.js';
import type { SandboxSession } from '../sessions/session.js';
import { resourcesKind, runKind, sessionKind } from './kinds.js';
import { logicOf } from './logic.js';
import type { RunSnapshot } from './snapshot.js';

export type { RunSnapshot };

/** Actor logic for one run. It emits each committed event, under its own type and as `event`, and the task's output. */
export interface RunLogic<Name extends string = string>
  extends ActorLogic<
    RunSnapshot<Name>,
    { readonly type: 'cancel' },
    RunRequest<Name>,
    AnyActorScope['system'],
    | RunEvent
    | { readonly type: 'event'; readonly event: RunEvent }
    | { readonly type: 'output'; readonly chunk: OutputChunk }
  > {
  /**
   * Waits for every run of this logic that is under way, also those whose actors have been stopped, and gives their
   * records. If the controller threw for one of them, it throws that once the others are done. A run that was suspended
   * by a close has no record here.
   */
  settled(): Promise<RunRecord<Name>[]>;
}

/** Actor logic that holds a session. Its snapshot has `session` while that is open and this process has joined it. */
export interface SessionLogic<Name extends string = string>
  extends ActorLogic<
      RunSnapshot<Name> & { readonly session: SandboxSession<Name> | undefined },
      { readonly type: 'cancel' } | { readonly type: 'finish'; readonly exitCode?: number; readonly result?: Json },
      OpenRequest<Name> | undefined,
      AnyActorScope['system'],
      RunEvent | { readonly type: 'event'; readonly event: RunEvent }
    >,
    Pick<RunLogic<Name>, 'settled'> {}

/** Actor logic that holds resources with no host. Its snapshot has `resources` while this process can use them. */
export interface ResourcesLogic<Name extends string = string>
  extends ActorLogic<
      RunSnapshot<Name> & { readonly resources: HeldResources<Name>['resources'] | undefined },
      { readonly type: 'cancel' } | { readonly type: 'release'; readonly exitCode?: number },
      AcquireRequest<Name> | undefined,
      AnyActorScope['system'],
      RunEvent | { readonly type: 'event'; readonly event: RunEvent }
    >,
    Pick<RunLogic<Name>, 'settled'> {}

/**
 * Makes logic that an XState machine can invoke or spawn. A failed task is output, and the actor errors only where
 * `controller.run` would throw. The event `cancel` cancels the run, and so does stopping the actor or its parent.
 * An actor that is restored from a persisted snapshot joins the same run.
 *
 * With `onClose: 'suspend'`, closing the controller leaves the actor active, so that a parent which is saved on every
 * snapshot can be restored. By default the actor errors with the code `closed`.
 */
export function runLogic<Name extends string>(
  controller: Controller<Name>,
  options: { readonly onClose?: 'error' | 'suspend' } = {},
): RunLogic<Name> {
  refuseUnknown('runLogic', options, ['onClose']);
  const { onClose = 'error' } = options;
  if (onClose !== 'error' && onClose !== 'suspend') throw badRequest('onClose must be "error" or "suspend".');
  return logicOf(runKind(controller as Controller, onClose === 'suspend')) as RunLogic<Name>;
}

/**
 * As `runLogic`, for `controller.open`. The event `finish` gives the verdict, and stopping the actor cancels the
 * session. Closing the controller suspends the actor.
 */
export function sessionLogic<Name extends string>(controller: Controller<Name>): SessionLogic<Name> {
  return logicOf(sessionKind(controller as Controller)) as SessionLogic<Name>;
}

/**
 * As `runLogic`, for `controller.acquire`. Leaving the invoking state releases the resources, and so does the event
 * `release`. Closing the controller suspends the actor.
 */
export function resourcesLogic<Name extends string>(controller: Controller<Name>): ResourcesLogic<Name> {
  return logicOf(resourcesKind(controller as Controller)) as ResourcesLogic<Name>;
}
