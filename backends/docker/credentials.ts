import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import * as z from 'zod';
import { readConfig } from './client-config.js';

export type Credentials = { readonly username: string; readonly password: string } | { readonly identityToken: string };

/** The name under which `docker login` keeps Docker Hub. */
const HUB_SERVER = 'https://index.docker.io/v1/';
const HELPER_HAS_NONE = 'credentials not found in native keychain';
/** A helper may wait for its user to unlock a keychain. */
const HELPER_TIMEOUT_MS = 60_000;

const helperAnswer = z.object({ Username: z.string(), Secret: z.string() });

/** The registry in an image's name. Docker Hub is `docker.io`. */
export function registryOf(image: string): string {
  return hostOf(/^(localhost|[^/]*[.:][^/]*)\//.exec(image)?.[1] ?? 'docker.io');
}

function hostOf(server: string): string {
  return server.replace(/^https?:\/\/|\/.*/g, '').replace(/^index\.docker\.io$/, 'docker.io');
}

/** What `docker login` has kept for a registry. An error quotes neither the file nor a helper. */
export async function savedLogin(
  registry: string,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<Credentials | undefined> {
  const { auths, credHelpers, credsStore } = readConfig(env);
  const server = registry === 'docker.io' ? HUB_SERVER : registry;
  const entryIn = <Value>(table: Record<string, Value> | null | undefined): Value | undefined =>
    table?.[server] ?? Object.entries(table ?? {}).find(([key]) => hostOf(key) === registry)?.[1];
  const helper = entryIn(credHelpers) ?? credsStore;
  if (helper) return askHelper(`docker-credential-${helper}`, server, env, signal);

  const { auth, identitytoken } = entryIn(auths) ?? {};
  if (identitytoken) return { identityToken: identitytoken };
  const [, username, password] = /^(.*?):(.*)$/s.exec(Buffer.from(auth ?? '', 'base64').toString()) ?? [];
  return username && password ? { username, password } : undefined;
}

async function askHelper(
  program: string,
  server: string,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<Credentials | undefined> {
  try {
    const asking = promisify(execFile)(program, ['get'], { env, signal, timeout: HELPER_TIMEOUT_MS });
    // A helper can exit before it has read the question.
    asking.child.stdin?.on('error', () => {}).end(server);
    const { Username, Secret } = helperAnswer.parse(JSON.parse((await asking).stdout));
    if (Secret === '') return undefined;
    return Username === '<token>' ? { identityToken: Secret } : { username: Username, password: Secret };
  } catch (error) {
    const { code, stdout } = Object(error);
    if (String(stdout).includes(HELPER_HAS_NONE)) return undefined;
    if (code === 'ENOENT') throw new Error(`${program} is not on the PATH.`);
    throw new Error(`${program} failed. To see why, run: echo ${server} | ${program} get`);
  }
}
