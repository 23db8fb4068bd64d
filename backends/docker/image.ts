import { createInterface } from 'node:readline';
import bytes from 'bytes';
import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { maskText } from '../mask.js';
import type { CallContext } from '../provider.js';
import { type Credentials, registryOf, savedLogin } from './credentials.js';
import { type Engine, EngineError, orNull } from './engine.js';

/** Credentials by registry, such as `ghcr.io`. Docker Hub is `docker.io`. */
export type RegistryAuth = Readonly<
  Record<string, { readonly username: string; readonly password: string } | { readonly identityToken: string }>
>;

const PROGRESS_EVERY_MS = 1000;
/** Matches a registry's failure that a retry cannot cure. Engines pass it on as text, mostly under a 200 or a 500. */
const PERMANENT_FAILURE =
  /denied|unauthorized|forbidden|authentication|authorization failed|credentials|password|not found|(manifest|name|blob) unknown|unknown blob|no match(ing manifest| for platform)|invalid/i;

const progressLine = z.object({
  id: z.string().optional(),
  status: z.string().optional(),
  progressDetail: z.object({ current: z.number().optional() }).nullish(),
  errorDetail: z.object({ code: z.number().optional(), message: z.string().optional() }).nullish(),
  /** Deprecated, and read only if `errorDetail` has no message. */
  error: z.string().optional(),
});

/** Pulls the image if the engine lacks it. No container exists yet, so no failure here is `unknown`. */
export async function ensureImage(
  engine: Engine,
  image: string,
  auth: RegistryAuth,
  context: CallContext,
): Promise<void> {
  const signal = AbortSignal.any([context.signal, context.unwanted]);
  const isPresent = async (): Promise<boolean> =>
    (await orNull(engine.status('GET', `/images/${image}/json`, { signal }))) !== null;
  // A request chooses the image, so credentials go only to the registry that they are for.
  const registry = registryOf(image);
  let credentials: Credentials | undefined;
  let advice = `Check the name. For a private image, run "docker login ${registry}" or set "registryAuth".`;
  try {
    if (await isPresent()) return;
    context.progress(`pulling ${image}`);
    try {
      credentials = auth[registry] ?? (await savedLogin(registry, process.env, signal));
    } catch (error) {
      // A public image needs no login.
      advice = `Check the name. No login was sent: ${messageOf(error)}`;
    }
    await pull(engine, image, authHeader(registry, credentials), { ...context, signal });
    if (!(await isPresent())) throw new Error('the pull ended early');
  } catch (error) {
    if (context.unwanted.aborted) throw new ProviderError('refused', `${image} is no longer needed.`);
    const why = maskText(messageOf(error), secretsOf(registry, credentials));
    if (!(error instanceof ProviderError && error.kind === 'refused') && !isPermanent(why, image)) {
      throw new ProviderError('try-later', `Cannot get ${image}: ${why}`, { resourceOnly: true });
    }
    throw new ProviderError('refused', `Cannot get ${image}: ${why}. ${advice}`);
  }
}

function isPermanent(why: string, image: string): boolean {
  // An error quotes the image's name, in which any word can stand.
  const words = why.split(/([\s"/:@]+)/);
  const name = image.split(/[/:@]/);
  return PERMANENT_FAILURE.test(words.filter((word) => !name.includes(word)).join(''));
}

async function pull(
  engine: Engine,
  image: string,
  headers: Record<string, string>,
  context: CallContext,
): Promise<void> {
  const response = await engine.open('POST', '/images/create', {
    // With no tag, Docker pulls every tag.
    query: { fromImage: /[:@][^/]*$/.test(image) ? image : `${image}:latest` },
    headers,
    signal: context.signal,
  });
  const layers = new Map<string, number>();
  let toldAt = Number.NEGATIVE_INFINITY;
  try {
    for await (const line of createInterface({ input: response })) {
      if (line.trim() === '') continue;
      const { id, status, progressDetail, errorDetail, error } = progressLine.parse(JSON.parse(line));
      if (errorDetail || error) {
        const message = errorDetail?.message || error || 'the pull failed';
        throw errorDetail?.code ? new EngineError(errorDetail.code, message) : new Error(message);
      }
      if (!id || status !== 'Downloading') continue;
      layers.set(id, progressDetail?.current ?? 0);
      if (performance.now() - toldAt < PROGRESS_EVERY_MS) continue;
      toldAt = performance.now();
      context.progress(`pulling ${image}: ${bytes([...layers.values()].reduce((sum, size) => sum + size))}`);
    }
  } finally {
    response.destroy();
  }
}

function secretsOf(registry: string, entry: Credentials | undefined): string[] {
  if (!entry) return [];
  return ['password' in entry ? entry.password : entry.identityToken, ...Object.values(authHeader(registry, entry))];
}

function authHeader(registry: string, entry: Credentials | undefined): Record<string, string> {
  if (!entry) return {};
  const fields = 'password' in entry ? entry : { identitytoken: entry.identityToken };
  const base64 = Buffer.from(JSON.stringify({ ...fields, serveraddress: registry })).toString('base64');
  // The engine wants the URL alphabet with padding, which 'base64url' leaves off.
  return { 'x-registry-auth': base64.replaceAll('+', '-').replaceAll('/', '_') };
}
