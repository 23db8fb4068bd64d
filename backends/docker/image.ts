import { createInterface } from 'node:readline';
import bytes from 'bytes';
import { z } from 'zod';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { maskText } from '../mask.js';
import type { CallContext } from '../provider.js';
import { type Engine, orNull } from './engine.js';

/** Credentials by registry, such as `ghcr.io`. Docker Hub is `docker.io`. */
export type RegistryAuth = Readonly<
  Record<string, { readonly username: string; readonly password: string } | { readonly identityToken: string }>
>;

const PROGRESS_EVERY_MS = 1000;
/** Matches a registry's failure that a retry cannot cure. Engines pass it on as text, mostly under a 200 or a 500. */
const PERMANENT_FAILURE = /denied|unauthorized|authentication|password|not found|unknown|no matching manifest|invalid/i;

const progressLine = z.object({
  id: z.string().optional(),
  status: z.string().optional(),
  progressDetail: z.object({ current: z.number().optional() }).nullish(),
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
  try {
    if (await isPresent()) return;
    context.progress(`pulling ${image}`);
    await pull(engine, image, auth, { ...context, signal });
    if (!(await isPresent())) throw new Error('the pull ended early');
  } catch (error) {
    if (context.unwanted.aborted) throw new ProviderError('refused', `${image} is no longer needed.`);
    const secrets = Object.values(auth).map((entry) => ('password' in entry ? entry.password : entry.identityToken));
    const why = maskText(messageOf(error), secrets);
    if (!(error instanceof ProviderError && error.kind === 'refused') && !PERMANENT_FAILURE.test(why)) {
      throw new ProviderError('try-later', `Cannot get ${image}: ${why}`, { resourceOnly: true });
    }
    const advice = 'Check the name. For a private image, pull it first or set "registryAuth".';
    throw new ProviderError('refused', `Cannot get ${image}: ${why}. ${advice}`);
  }
}

async function pull(engine: Engine, image: string, auth: RegistryAuth, context: CallContext): Promise<void> {
  const response = await engine.open('POST', '/images/create', {
    // With no tag, Docker pulls every tag.
    query: { fromImage: /[:@][^/]*$/.test(image) ? image : `${image}:latest` },
    headers: authHeader(image, auth),
    signal: context.signal,
  });
  const layers = new Map<string, number>();
  let toldAt = Number.NEGATIVE_INFINITY;
  try {
    for await (const line of createInterface({ input: response })) {
      if (line.trim() === '') continue;
      const { id, status, progressDetail, error } = progressLine.parse(JSON.parse(line));
      if (error) throw new Error(error);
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

/** A request chooses the image, so credentials go only to the registry that they are for. */
function authHeader(image: string, auth: RegistryAuth): Record<string, string> {
  const registry = /^(localhost|[^/]*[.:][^/]*)\//.exec(image)?.[1] ?? 'docker.io';
  const entry = auth[registry];
  if (!entry) return {};
  const fields = 'password' in entry ? entry : { identitytoken: entry.identityToken };
  const base64 = Buffer.from(JSON.stringify({ ...fields, serveraddress: registry })).toString('base64');
  // The engine wants the URL alphabet with padding, which 'base64url' leaves off.
  return { 'x-registry-auth': base64.replaceAll('+', '-').replaceAll('/', '_') };
}
