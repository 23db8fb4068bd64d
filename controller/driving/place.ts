import { hostname } from 'node:os';
import type { Backend } from '../../backends/backend.js';
import { badRequest, CloseoutError } from '../../events/errors.js';
import type { EventData, NewEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { beginning } from '../../machines/placement.js';
import { messageOf } from '../../util/message-of.js';
import { Call, unwatched } from '../calls/call.js';
import type { Journal } from '../log/journal.js';
import { fitToBackend, planRun, pricedAs } from '../requests/plan.js';
import { checkBlobs } from '../runtime/blobs-check.js';
import type { Runtime } from '../runtime/runtime.js';
import { capturedBytes } from '../task/captured-input.js';
import { RunSecrets } from '../task/secrets.js';
import { checkFolderInput, checkValidators } from './preconditions.js';
import { assertAnswering } from './reach.js';
import { assertNoUnconfirmed } from './unconfirmed.js';

type Placement = NonNullable<EventData['run.resumed']['placement']>;

/** This controller cannot begin a queued run now, and has appended nothing. */
export class LeftQueued extends CloseoutError {}

/** For the hook that gives secrets and the providers' checks together. */
const checksTimeoutMs = 60_000;

function isAboutRequest(error: unknown): boolean {
  return error instanceof CloseoutError && ['bad-request', 'not-found', 'damaged'].includes(error.code);
}

async function placementOn(runtime: Runtime, plan: Plan, backend: Backend): Promise<Placement> {
  const request = await fitToBackend(plan.request, backend).catch(async (error: unknown) => {
    // A check also fails while the engine is down, which is no fault of the request's.
    await assertAnswering(runtime.clock, backend);
    throw error;
  });
  const { owner, run: runId } = plan.labels;
  const now = plan.expiresAt - request.lifetimeMs;
  // A price that the producer gave stands, since the budget admitted the run at that price.
  const { inventory, config } = planRun(request, pricedAs(plan, backend), { owner, runId, now });
  // The store has admitted the run only to the scopes that its producer could name.
  const admitted = plan.inventory.map(({ scope }) => scope);
  const scopes = inventory.map(({ scope }) => scope).filter((scope) => !admitted.includes(scope));
  await assertNoUnconfirmed(runtime, scopes);
  return { machine: hostname(), inventory, pin: request.pin, config };
}

/** Makes the checks that a run which is started here gets before it is logged. */
async function checkedPlacement(runtime: Runtime, journal: Journal, secrets: RunSecrets): Promise<Placement> {
  const { plan } = journal.state;
  const { request, capturedInput } = plan;
  const { blobs } = runtime.store;
  const [unset] = await secrets.resolve(request.secrets, runtime.secrets);
  if (unset !== undefined) throw badRequest(`The secret ${unset} is not set there.`);
  checkValidators(runtime, request);
  await checkBlobs(blobs);
  if (capturedInput === undefined) await checkFolderInput(request);
  else if (capturedInput !== null) for await (const _ of capturedBytes(blobs, journal.runId, capturedInput)) break;

  const own = runtime.backend(request.backend);
  // The producer of a run of format 1 chose its address, and the worker may have no engine of its own.
  const logged = journal.events[0]?.v === 1 ? runtime.backend(request.backend, plan) : own;
  return placementOn(runtime, plan, logged).catch((error: unknown) =>
    logged === own ? Promise.reject(error) : placementOn(runtime, plan, own),
  );
}

/** Places a queued run on this controller's own backend, and gives the events that end it if it cannot run there. */
export async function place(
  runtime: Runtime,
  journal: Journal,
): Promise<{ readonly placement: Placement; readonly events: readonly NewEvent[] }> {
  const { state, runId, clock } = journal;
  runtime.backend(state.plan.request.backend);
  const secrets = new RunSecrets();
  const checking = new Call(runtime.clock, {}, unwatched, secrets);
  try {
    const placement = await checking.within(checksTimeoutMs, () => checkedPlacement(runtime, journal, secrets));
    return { placement, events: [] };
  } catch (error) {
    const machine = hostname();
    const why = secrets.redact(messageOf(error));
    const passes = !isAboutRequest(error);
    const events = beginning(state, clock.now(), { detail: `it could not begin on ${machine}: ${why}`, passes });
    if (events === 'leave') {
      if (error instanceof CloseoutError && error.code === 'store-unavailable') throw error;
      throw new LeftQueued('not-allowed', `Run ${runId} cannot begin on ${machine} now, and stays queued: ${why}`);
    }
    const { inventory, request, config } = state.plan;
    return { placement: { machine, inventory, pin: request.pin, config }, events };
  }
}
