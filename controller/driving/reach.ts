import { hostname } from 'node:os';
import { type Backend, isShared } from '../../backends/backend.js';
import type { Provider, SharedProvider } from '../../backends/provider.js';
import { CloseoutError } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import { policy } from '../../events/policy.js';
import { isOnOtherMachine, isUnbegun, takesUnanswered } from '../../machines/placement.js';
import { mustReach, otherInstance, type Reach } from '../../machines/resource/instance.js';
import type { RunState } from '../../machines/state.js';
import { configFlag } from '../../projections/next-steps.js';
import type { Clock } from '../../util/clock.js';
import { messageOf } from '../../util/message-of.js';
import { ask } from '../calls/answers.js';
import { Call, unwatched } from '../calls/call.js';
import { instanceOf } from '../calls/resource-calls.js';
import { outOfReach } from '../requests/plan.js';
import type { Runtime } from '../runtime/runtime.js';
import { RunSecrets } from '../task/secrets.js';

/** A run's resources are where this controller cannot reach them, so it has appended nothing. */
export class OutOfReach extends CloseoutError {}

/** Throws unless each of a backend's instances answers. One whose address a request's params choose is not asked. */
export async function assertAnswering(clock: Clock, { providers }: Backend): Promise<void> {
  for (const provider of Object.values(providers)) {
    if (provider.instance === undefined || provider.scopeOf !== undefined) continue;
    const call = new Call(clock, {}, unwatched, new RunSecrets());
    await instanceOf(provider, call, policy.identifyMs).catch((cause: unknown) => {
      throw new Error(`${provider.scope} does not answer: ${messageOf(cause)}`, { cause });
    });
  }
}

async function problemWith(
  provider: Provider | SharedProvider,
  { resource, instance, id }: Reach,
  call: Call,
  mayBeSilent: boolean,
): Promise<string | undefined> {
  if (instance !== undefined) {
    const answering = await instanceOf(provider, call).catch(() => undefined);
    // Each later "not found" is checked by itself, so taking the run of a silent instance proves nothing false.
    if (answering === undefined)
      return mayBeSilent ? undefined : `the ${resource} belongs to ${instance}, which does not answer here`;
    return answering === instance ? undefined : otherInstance(resource, instance, answering);
  }
  if (id === undefined || isShared(provider)) return undefined;
  const found = await ask(provider, 'inspect', call, () => provider.inspect(id, call)).catch(() => null);
  return found ? undefined : `the log does not say which instance has the ${resource}, and this one does not show it`;
}

/** The run's open resources that another instance holds than the one at their address, each with what shows that. */
export async function onOtherInstances(
  runtime: Runtime,
  state: RunState,
  events: readonly RunEvent[],
  isWorker = false,
): Promise<Map<string, string>> {
  if (isUnbegun(state)) return new Map();
  const { plan } = state;
  const { clock } = runtime;
  const backend = runtime.backend(plan.request.backend, plan);
  const problems = new Map<string, string>();
  for (const reach of mustReach(state, events, clock.now())) {
    const { resource } = reach;
    const provider = backend.providers[resource];
    const otherScope = outOfReach(backend, plan, resource);
    // A local sandbox names no instance. Its scope names its machine.
    if (otherScope !== undefined && plan.machine !== undefined) problems.set(resource, otherScope);
    else if (isOnOtherMachine(plan, resource, hostname()))
      problems.set(resource, `the ${resource} is on ${plan.machine}`);
    if (provider?.instance === undefined || otherScope !== undefined) continue;
    const hasAddress = outOfReach(runtime.backends.get(backend.name) ?? backend, plan, resource) === undefined;
    const mayBeSilent = takesUnanswered(plan, { machine: hostname(), isWorker, hasAddress });
    const call = new Call(clock, plan.request.params[resource] ?? {}, unwatched, new RunSecrets());
    // The wait is short, since the quick pass before a run waits for these answers too.
    const cancel = clock.after(policy.identifyMs, () => call.abandon('no answer'));
    const problem = await problemWith(provider, reach, call, mayBeSilent).finally(cancel);
    if (problem !== undefined) problems.set(resource, problem);
  }
  return problems;
}

/** Throws if another instance holds one of the run's open resources. */
export async function assertOwnInstances(
  runtime: Runtime,
  state: RunState,
  events: readonly RunEvent[],
  isWorker = false,
): Promise<void> {
  const [problem] = (await onOtherInstances(runtime, state, events, isWorker)).values();
  if (problem === undefined) return;
  const writeOff = `closeout cleanup --write-off ${state.plan.labels.run} --reason "…"${configFlag(state.plan)}`;
  const where = state.plan.machine === undefined ? 'where it was made' : `on ${state.plan.machine}, where it began`;
  const advice = `Clean it up ${where}. If that instance is gone for good, run: ${writeOff}`;
  throw new OutOfReach('not-allowed', `It was left alone: ${problem}. ${advice}`);
}

/** Throws if the run has a resource in a scope that this controller does not reach. */
export function assertOwnScopes(runtime: Runtime, state: RunState): void {
  const { plan } = state;
  // A placed run's scopes are checked with its instances, which gives the machine's name.
  if (isUnbegun(state) || plan.machine !== undefined) return;
  const backend = runtime.backend(plan.request.backend, plan);
  for (const { resource } of plan.inventory) {
    const problem = outOfReach(backend, plan, resource);
    if (problem !== undefined) throw new OutOfReach('not-allowed', `It was left alone: ${problem}.`);
  }
}
