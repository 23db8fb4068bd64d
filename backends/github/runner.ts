import * as z from 'zod';
import { ProviderError, refuseUnknown } from '../../events/errors.js';
import type { Params, Resource } from '../../events/resource.js';
import { parseReply, parseSettings } from '../http.js';
import type { Provider } from '../provider.js';
import {
  callGithub,
  connectionShape,
  describe,
  type GithubOptions,
  organizationSchema,
  repositorySchema,
} from './api.js';
import { collectionProvider } from './collection.js';
import { fromRunnerLabels, RESERVED_LABEL, toRunnerLabels } from './labels.js';

/** GitHub allows 100 labels, and three carry ownership. */
const MAX_LABELS = 97;

/** The options of `githubRunner`. Give either `repository` or `organization`. */
export interface GithubRunnerOptions extends GithubOptions {
  /** `OWNER/NAME`. */
  readonly repository?: string;
  readonly organization?: string;
  /** What a workflow's `runs-on` matches. Default `['self-hosted']`. */
  readonly labels?: readonly string[];
  /** Default 1, the default group. */
  readonly runnerGroupId?: number;
}

const labelsSchema = z.array(
  z
    .string()
    .trim()
    .regex(/^[^,\p{Cc}]{1,255}$/u, 'must be one label of 1 to 255 characters, with no comma')
    .refine((label) => !RESERVED_LABEL.test(label), 'starts like the labels that carry ownership, so rename it'),
);

const optionsSchema = z
  .strictObject({
    ...connectionShape,
    repository: repositorySchema.optional(),
    organization: organizationSchema.optional(),
    labels: labelsSchema.default(['self-hosted']),
    runnerGroupId: z.int().positive().default(1),
  })
  .refine((given) => !given.repository !== !given.organization, 'give either repository or organization');

const paramsSchema = z.strictObject({ repository: repositorySchema.optional(), labels: labelsSchema.default([]) });
const allLabelsSchema = z
  .array(z.string())
  .max(MAX_LABELS, `give ${MAX_LABELS} at most, in options and params together`);

const runnerSchema = z
  .object({
    id: z.int(),
    name: z.string(),
    status: z.string(),
    busy: z.boolean(),
    labels: z.array(z.object({ name: z.string() })),
  })
  .transform(
    (runner): Resource => ({
      id: `${runner.id}:${runner.name}`,
      name: runner.name,
      labels: fromRunnerLabels(runner.labels.map(({ name }) => name)),
      revision: null,
      // An idle runner that is online has a live process, which its removal would end.
      running: runner.busy || runner.status === 'online',
    }),
  );

const listingSchema = z.object({ runners: z.array(runnerSchema) }).transform(({ runners }) => runners);
const createdSchema = z.object({ runner: runnerSchema, encoded_jit_config: z.string().min(1) });

/**
 * Registers a just-in-time GitHub Actions runner for each run. The task gets its config in the secret
 * `ACTIONS_RUNNER_INPUT_JITCONFIG`, where the runner's `run.sh` looks for it. Params: `repository`, extra `labels`.
 */
export function githubRunner(options: GithubRunnerOptions): Provider {
  refuseUnknown('githubRunner', options, optionsSchema.keyof().options);
  const settings = parseSettings('options for githubRunner', optionsSchema, options);
  const { token, baseUrl, readLagMs } = settings;

  function targetOf(params: Params): { readonly url: string; readonly labels: readonly string[] } {
    const chosen = parseSettings('params for a GitHub runner', paramsSchema, params);
    const repository = chosen.repository ?? settings.repository;
    const distinct = new Map([...settings.labels, ...chosen.labels].map((label) => [label.toLowerCase(), label]));
    return {
      url: `${baseUrl}/${repository ? `repos/${repository}` : `orgs/${settings.organization}`}/actions/runners`,
      labels: parseSettings('labels for a GitHub runner', allLabelsSchema, [...distinct.values()]),
    };
  }

  const urlOf = (params: Params): string => targetOf(params).url;
  return {
    ...collectionProvider({ token, urlOf, entry: runnerSchema, listing: listingSchema, filtersByName: true }),
    readLagMs,

    async create(intent, { params, signal }) {
      const target = targetOf(params);
      const labels = [...target.labels, ...toRunnerLabels(intent.labels)];
      const body = { name: intent.name, runner_group_id: settings.runnerGroupId, labels };
      const url = `${target.url}/generate-jitconfig`;
      const reply = await callGithub({ method: 'POST', url, token, body, signal }, [201, 409]);
      // The name is taken. Even if that runner is ours, GitHub never gives its config again.
      if (reply.status === 409) throw new ProviderError('refused', describe(reply), { resourceOnly: true });
      const created = parseReply(reply, createdSchema);
      return {
        id: created.runner.id,
        secrets: { env: { ACTIONS_RUNNER_INPUT_JITCONFIG: created.encoded_jit_config } },
      };
    },
  };
}
