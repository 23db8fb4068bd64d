import sshpk from 'sshpk';
import * as z from 'zod';
import { refuseUnknown } from '../../events/errors.js';
import type { Params, Resource } from '../../events/resource.js';
import { parseReply, parseSettings } from '../http.js';
import type { Provider } from '../provider.js';
import { callGithub, connectionShape, type GithubOptions, repositorySchema } from './api.js';
import { collectionProvider } from './collection.js';
import { fromKeyTitle, toKeyTitle } from './labels.js';

/** The options of `githubDeployKey`. */
export interface GithubDeployKeyOptions extends GithubOptions {
  /** `OWNER/NAME`. */
  readonly repository: string;
  /** Default true. A request cannot change it. */
  readonly readOnly?: boolean;
}

const optionsSchema = z.strictObject({
  ...connectionShape,
  repository: repositorySchema,
  readOnly: z.boolean().default(true),
});

const paramsSchema = z.strictObject({ repository: repositorySchema.optional() });

const keySchema = z
  .object({ id: z.int(), title: z.string() })
  .transform((key): Resource => ({ id: String(key.id), ...fromKeyTitle(key.title), revision: null }));

/**
 * Adds a fresh ed25519 deploy key to a repository for each run. The task finds the private half in the file that
 * `CLOSEOUT_KEY_FILE` names. Params: `repository`.
 */
export function githubDeployKey(options: GithubDeployKeyOptions): Provider {
  refuseUnknown('githubDeployKey', options, optionsSchema.keyof().options);
  const settings = parseSettings('options for githubDeployKey', optionsSchema, options);
  const { token, baseUrl, readLagMs } = settings;

  function urlOf(params: Params): string {
    const chosen = parseSettings('params for a GitHub deploy key', paramsSchema, params);
    return `${baseUrl}/repos/${chosen.repository ?? settings.repository}/keys`;
  }

  return {
    ...collectionProvider({ token, urlOf, entry: keySchema, listing: z.array(keySchema), filtersByName: false }),
    readLagMs,

    async create(intent, { params, signal }) {
      const key = sshpk.generatePrivateKey('ed25519');
      key.comment = intent.name;
      const title = toKeyTitle(intent.name, intent.labels);
      const body = { title, key: key.toPublic().toString('ssh'), read_only: settings.readOnly };
      const reply = await callGithub({ method: 'POST', url: urlOf(params), token, body, signal }, [201]);
      const { id } = parseReply(reply, keySchema);
      return { id, secrets: { files: { CLOSEOUT_KEY_FILE: { content: key.toString('openssh') } } } };
    },
  };
}
