import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { ProviderError, refuseUnknown } from '../../events/errors.js';
import type { Params, Snapshot } from '../../events/resource.js';
import { shellQuote } from '../../util/shell-quote.js';
import { baseUrlSchema, parseSettings, type Token, tokenSchema } from '../http.js';
import type { CallContext, Intent, SharedProvider } from '../provider.js';
import { deploy, type Endpoint, listDeployable, listDeployments } from './api.js';
import { type Mark, markFor, markOf } from './marks.js';

const DEFAULT_BASE_URL = 'https://api.cloudflare.com/client/v4';

/** Cloudflare deploys only a Worker's newest versions. */
const DEPLOYABLE_VERSIONS = 100;
/** How many versions others may upload during a run, with its baseline still among those. */
const SPARE_VERSIONS = 10;

/** The options of `cloudflareStaging`. */
export interface CloudflareStagingOptions {
  /** An API token that may edit Workers scripts, or a function that gives one. It is called for each request. */
  readonly token: Token;
  readonly accountId: string;
  /** The staging Worker's name. A request cannot change it. */
  readonly worker: string;
  /** Restore the baseline even if that brings back secrets that have changed since. Default false. */
  readonly forceRestore?: boolean;
  /** Default `https://api.cloudflare.com/client/v4`. */
  readonly baseUrl?: string;
}

const optionsSchema = z.strictObject({
  token: tokenSchema,
  accountId: z
    .string({ error: 'must be 32 hex digits' })
    .regex(/^[0-9a-f]{32}$/i)
    .toLowerCase(),
  worker: z.string({ error: "must be a Worker's name: letters, digits, - and _" }).regex(/^\w[\w-]*$/),
  forceRestore: z.boolean().default(false),
  baseUrl: baseUrlSchema.prefault(DEFAULT_BASE_URL),
});

const paramsSchema = z.strictObject({
  version: z.guid('must be the full id of an uploaded version, as `wrangler versions upload` prints it').toLowerCase(),
});

/** A Worker, as one run sees it. */
interface State {
  readonly versions: Snapshot['versions'];
  /** The mark on the active deployment, or null if no run made that deployment. */
  readonly mark: Mark | null;
}

/** Deploys a version to a Cloudflare Worker for the length of a run, and puts the old one back. Params: `version`. */
export function cloudflareStaging(options: CloudflareStagingOptions): SharedProvider {
  refuseUnknown('cloudflareStaging', options, optionsSchema.keyof().options);
  const settings = parseSettings('options for cloudflareStaging', optionsSchema, options);
  const { token, baseUrl, accountId, worker } = settings;
  const scope = `${baseUrl}/accounts/${accountId}/workers/scripts/${worker}`;
  const endpoint = ({ signal }: CallContext): Endpoint => ({ url: scope, token, signal });
  const versionOf = (params: Params): string => parseSettings('params for staging', paramsSchema, params).version;
  let lastChange: Promise<void> = Promise.resolve();

  function heldBy({ run }: Mark): ProviderError {
    const advice = 'Wait for it to end. If it was abandoned, run `closeout cleanup` on its store, or deploy by hand.';
    // The run that holds the Worker shares this scope, and its restore must not be made to back off.
    return new ProviderError('try-later', `Run ${run} has staged ${worker}. ${advice}`, { resourceOnly: true });
  }

  function assertRestorable(id: string, deployable: readonly string[]): void {
    const newer = deployable.indexOf(id);
    if (newer >= 0 && newer + SPARE_VERSIONS < DEPLOYABLE_VERSIONS) return;
    const age = newer < 0 ? 'can no longer be deployed' : `has ${newer} newer ones`;
    const why = `its live version ${id} ${age}, and Cloudflare deploys only the ${DEPLOYABLE_VERSIONS} newest`;
    const message = `${worker} might not be restored: ${why}. Deploy that code again with \`wrangler deploy\`.`;
    throw new ProviderError('refused', message, { resourceOnly: true });
  }

  async function stage(intent: Intent, baseline: Snapshot, context: CallContext): Promise<void> {
    const staged = [{ id: versionOf(context.params), percentage: 100 }];
    const deployable = await listDeployable(endpoint(context));
    // The API has no conditional write, so the nearest thing is to look again just before.
    const { versions, mark } = await readState(endpoint(context), intent);
    if (mark?.step === 'staged') {
      if (mark.ours) return;
      throw heldBy(mark);
    }
    if (!isDeepStrictEqual(versions, baseline.versions)) {
      const message = `Someone deployed ${worker} after its baseline was read, so it was not changed. Run again.`;
      throw new ProviderError('refused', message, { resourceOnly: true });
    }
    for (const { id } of baseline.versions) assertRestorable(id, deployable);
    await deploy(endpoint(context), { versions: staged, message: markFor('staged', intent) }, false);
  }

  return {
    scope,

    check(params: Params): void {
      versionOf(params);
    },

    async capture(intent, baseline, context) {
      const { versions, mark } = await readState(endpoint(context), intent);
      const foreign = !mark?.ours;
      if (mark?.step !== 'staged') return { snapshot: { versions }, foreign };
      // If another run's staged version became this run's baseline, this run would put it back after that run had
      // undone it.
      if (baseline === null) throw heldBy(mark);
      // The mark keeps other runs out, so a restore is due even if the staged version is the baseline's own.
      return { snapshot: { versions, detail: { stagedBy: mark.run } }, foreign };
    },

    change(intent, baseline, context) {
      // Two runs that looked at the same moment would both find the Worker free.
      const changed = lastChange.then(() => stage(intent, baseline, context));
      lastChange = changed.catch(() => {});
      return changed;
    },

    async restore(intent, baseline, context) {
      const { mark } = await readState(endpoint(context), intent);
      // The Worker is restored already, or someone has deployed since. The controller's next read tells which.
      if (mark?.step !== 'staged' || !mark.ours) return;
      const restored = { versions: baseline.versions, message: markFor('restored', intent) };
      await deploy(endpoint(context), restored, settings.forceRestore);
    },

    manualRestore(baseline: Snapshot): string {
      const variables = [`CLOUDFLARE_ACCOUNT_ID=${accountId}`];
      if (baseUrl !== DEFAULT_BASE_URL) variables.push(`CLOUDFLARE_API_BASE_URL=${shellWord(baseUrl)}`);
      // Wrangler has the operator's own login, and asks before it brings back older secrets.
      const version = shellWord(baseline.versions[0]?.id ?? '');
      return `${variables.join(' ')} npx wrangler rollback ${version} --name ${worker}`;
    },
  };
}

async function readState(endpoint: Endpoint, intent: Intent): Promise<State> {
  const [active] = await listDeployments(endpoint);
  return { versions: active?.versions ?? [], mark: active ? markOf(active, intent) : null };
}

function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : shellQuote(text);
}
