import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { CloseoutError } from '../../events/errors.js';

const text = z.string().nullish();
const configSchema = z.object({
  currentContext: text,
  credsStore: text,
  credHelpers: z.record(z.string(), text).nullish(),
  auths: z.record(z.string(), z.object({ auth: text, identitytoken: text })).nullish(),
});

/** Where the docker command keeps its logins and contexts. */
export function configFolder(env: NodeJS.ProcessEnv): string {
  return env.DOCKER_CONFIG || join(homedir(), '.docker');
}

export function readConfig(env: NodeJS.ProcessEnv): z.infer<typeof configSchema> {
  return readJson(join(configFolder(env), 'config.json'), configSchema) ?? {};
}

/** Undefined for a file that is empty or cannot be read, as after a `sudo docker login`. */
export function readJson<Value>(path: string, schema: z.ZodType<Value>): Value | undefined {
  let content = '';
  try {
    content = readFileSync(path, 'utf8').trim();
    return content === '' ? undefined : schema.parse(JSON.parse(content));
  } catch {
    if (content === '') return undefined;
    // A parser's own message quotes the file, which may hold a password.
    throw new CloseoutError('bad-request', `${path} is not as the docker command writes it. Mend or remove it.`);
  }
}
