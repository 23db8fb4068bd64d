// The Worker that closeout's Cloudflare host talks to. It checks the token, and passes each call to a Durable Object.
import { Failure, failureResponse, noSuchRoute } from './failure.js';
import type { Deployment } from './protocol.js';
import { Sandbox } from './sandbox.js';
import { type IndexBinding, indexOf, SandboxIndex } from './sandbox-index.js';

export { Sandbox, SandboxIndex };

interface Env extends IndexBinding {
  readonly SANDBOXES: DurableObjectNamespace<Sandbox>;
  /** A secret, which `wrangler secret put` sets. */
  readonly CLOSEOUT_CLOUDFLARE_TOKEN?: string;
  /** How many sandboxes one page of a listing holds. */
  readonly PAGE_SIZE: string;
}

const digestOf = (text: string): Promise<ArrayBuffer> =>
  crypto.subtle.digest('SHA-256', new TextEncoder().encode(text));

async function authorize({ headers }: Request, env: Env): Promise<void> {
  const token = env.CLOSEOUT_CLOUDFLARE_TOKEN?.trim();
  if (!token) {
    throw new Failure('token-unset', 'The Worker has no token. Run: npx wrangler secret put CLOSEOUT_CLOUDFLARE_TOKEN');
  }
  // Digests have one length, so the time that the comparison takes shows nothing of the token.
  const [given, wanted] = [await digestOf(headers.get('authorization') ?? ''), await digestOf(`Bearer ${token}`)];
  if (!crypto.subtle.timingSafeEqual(given, wanted)) {
    throw new Failure('wrong-token', "The token is not the Worker's secret CLOSEOUT_CLOUDFLARE_TOKEN.");
  }
}

async function serve(request: Request, env: Env): Promise<Response> {
  await authorize(request, env);
  const { pathname, search, searchParams } = new URL(request.url);
  // On a domain of your own, the Worker's route may begin with a path.
  const [, name, part = ''] = /\/v1\/sandboxes\/([a-z0-9-]{1,63})(\/exec|\/file)?$/.exec(pathname) ?? [];
  if (name) return env.SANDBOXES.getByName(name).fetch(`https://sandbox/${name}${part}${search}`, request);
  if (request.method === 'GET' && pathname.endsWith('/v1/deployment')) {
    // An object's id depends on its namespace, and working it out wakes nothing.
    const instance = env.SANDBOXES.idFromName('the deployment').toString();
    return Response.json({ instance, now: Date.now() } satisfies Deployment);
  }
  if (request.method === 'GET' && pathname.endsWith('/v1/sandboxes')) {
    const [owner, after] = [searchParams.get('owner') ?? '', searchParams.get('after') ?? ''];
    return Response.json(await indexOf(env).list(owner, after, Number(env.PAGE_SIZE)));
  }
  throw noSuchRoute();
}

export default {
  fetch: (request, env) => serve(request, env).catch(failureResponse),
} satisfies ExportedHandler<Env>;
