import { isShared } from '../../backends/backend.js';
import type { Provider, SharedProvider } from '../../backends/provider.js';
import { CloseoutError } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import { policy } from '../../events/policy.js';
import type { Plan } from '../../events/request.js';
import { mustReach, otherInstance, type Reach } from '../../machines/resource/instance.js';
import type { RunState } from '../../machines/state.js';
import { configFlag } from '../../projections/next-steps.js';
import { ask } from '../calls/answers.js';
import { Call, unwatched } from '../calls/call.js';
import { instanceOf } from '../calls/resource-calls.js';
import { outOfReach } from '../requests/plan.js';
import type { Runtime } from '../runtime/runtime.js';
import { RunSecrets } from '../task/secrets.js';

async function problemWith(
  provider: Provider | SharedProvider,
  { resource, instance, id }: Reach,
  call: Call,
): Promise<string | undefined> {
  if (instance !== undefined) {
    // A provider that does not answer is no reason to leave a run. Each later "not found" is checked by itself.
    const answering = await instanceOf(provider, call).catch(() => instance);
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
): Promise<Map<string, string>> {
  const { plan } = state;
  const { clock } = runtime;
  const backend = runtime.backend(plan.request.backend, plan);
  const problems = new Map<string, string>();
  for (const reach of mustReach(state, events, clock.now())) {
    const { resource } = reach;
    const provider = backend.providers[resource];
    if (provider?.instance === undefined || outOfReach(backend, plan, resource) !== undefined) continue;
    const call = new Call(clock, plan.request.params[resource] ?? {}, unwatched, new RunSecrets());
    // The wait is short, since the quick pass before a run waits for these answers too.
    const cancel = clock.after(policy.identifyMs, () => call.abandon('no answer'));
    const problem = await problemWith(provider, reach, call).finally(cancel);
    if (problem !== undefined) problems.set(resource, problem);
  }
  return problems;
}

/** Throws if another instance holds one of the run's open resources. */
export async function assertOwnInstances(
  runtime: Runtime,
  state: RunState,
  events: readonly RunEvent[],
): Promise<void> {
  const [problem] = (await onOtherInstances(runtime, state, events)).values();
  if (problem === undefined) return;
  const writeOff = `closeout cleanup --write-off ${state.plan.labels.run} --reason "…"${configFlag(state.plan)}`;
  const advice = `Clean it up where it was made. If that instance is gone for good, run: ${writeOff}`;
  throw new CloseoutError('not-allowed', `It was left alone: ${problem}. ${advice}`);
}

/** Throws if the run has a resource in a scope that this controller does not reach. */
export function assertOwnScopes(runtime: Runtime, plan: Plan): void {
  const backend = runtime.backend(plan.request.backend, plan);
  for (const { resource } of plan.inventory) {
    const problem = outOfReach(backend, plan, resource);
    if (problem !== undefined) throw new CloseoutError('not-allowed', `It was left alone: ${problem}.`);
  }
}
