import { isShared } from '../../backends/backend.js';
import type { Provider } from '../../backends/provider.js';
import type { Failure } from '../../events/command.js';
import { hasLostSecret } from '../../machines/queries.js';
import { resourceContext } from '../../machines/state.js';
import { CallError, failureOf, timeoutMsOf } from '../calls/call.js';
import { type CallingRun, providerOf } from './driven-run.js';

/** A stop or a delete may be waiting, so a provider has only this long to give secrets that are just to be masked. */
const maskingTimeoutMs = 5000;

/** The resources that exist, or did, and whose providers can give their secrets again. */
function givers({ journal, backend }: CallingRun): string[] {
  const { plan, context } = journal.state;
  return plan.inventory
    .map(({ resource }) => resource)
    .filter((resource) => {
      const provider = backend.providers[resource];
      return provider && !isShared(provider) && provider.secrets && resourceContext(context, resource).id !== null;
    });
}

/** False if the provider answers with nothing. The task can do without, but that does not show that there is no secret. */
async function askFor(run: CallingRun, resource: string, maxMs: number): Promise<boolean> {
  const provider = providerOf(run, resource) as Provider;
  const id = resourceContext(run.journal.state.context, resource).id ?? '';
  const call = run.newCall(resource);
  const timeoutMs = Math.min(maxMs, timeoutMsOf(provider, 'secrets'));
  const answer = await call.within(timeoutMs, async () => provider.secrets?.(id, call));
  if (answer === undefined || answer === null) return false;
  run.secrets.grant(resource, answer);
  run.secrets.asked.set(resource, Promise.resolve(true));
  return true;
}

/** Gathers the secrets of the request and of each resource for the task, at the moment of use. False if one gave nothing. */
export async function gatherSecrets(run: CallingRun): Promise<boolean> {
  const { secrets, journal, runtime } = run;
  const [unset] = await secrets.resolve(journal.state.plan.request.secrets, runtime.secrets);
  if (unset !== undefined) throw new CallError('refused', `the secret ${unset} is not set in this process`);
  let gaveAll = true;
  for (const resource of givers(run)) gaveAll = (await askFor(run, resource, Infinity)) && gaveAll;
  if (secrets.malformed !== undefined) throw secrets.malformed;
  return gaveAll;
}

/**
 * Learns the secrets that this driver lacks, so that it can mask an adapter's text, and notes any that it cannot learn.
 * A provider that failed to give its own is asked once more with `again`, unless its resource is gone.
 */
export async function learnSecrets(run: CallingRun, { again }: { readonly again: boolean }): Promise<void> {
  const { secrets, journal } = run;
  const [unset] = secrets.unset(journal.state.plan.request.secrets);
  let unknown = unset === undefined ? undefined : `the secret ${unset}, which is not set in this process`;
  for (const resource of givers(run)) {
    const earlier = secrets.asked.get(resource);
    if (earlier === undefined || (again && !(await earlier) && !journal.state.position.is(resource, 'settled'))) {
      const asking = askFor(run, resource, maskingTimeoutMs).catch(() => false);
      secrets.asked.set(resource, asking);
    }
    if (!(await secrets.asked.get(resource))) unknown ??= `a secret of the ${resource}, which could not be read`;
  }
  const lacksOne = run.isHandle
    ? Object.values(journal.state.context.resources).some(({ secret }) => secret !== 'none')
    : hasLostSecret(journal.state);
  secrets.unknown =
    unknown ?? (lacksOne && !secrets.sawEveryCreate ? 'a one-time secret that this process never had' : undefined);
}

/** What an adapter threw, fit for the log. */
export async function loggedFailure(run: CallingRun, error: unknown): Promise<Failure> {
  await learnSecrets(run, { again: true });
  return failureOf(error, run.secrets);
}
