import { randomBytes } from 'node:crypto';
import sshpk from 'sshpk';
import { z } from 'zod';
import { type Answer, type Fault, type Received, startLoopback } from './loopback.js';

// Paths, fields, statuses and page sizes follow GitHub's OpenAPI description (@octokit/openapi 24.0.0).
// The 404 for a missing permission, the rate limits and the caseless labels follow GitHub's manual.

const ROUTE = /^\/(repos\/[^/]+\/[^/]+|orgs\/[^/]+)(?:\/(actions\/runners|keys)(?:\/(generate-jitconfig|\d+))?)?$/;

const runnerRequest = z.strictObject({
  name: z.string().max(64),
  runner_group_id: z.int(),
  labels: z.array(z.string().max(255)).min(1).max(100),
  work_folder: z.string().optional(),
});
const keyRequest = z.strictObject({
  title: z.string().default(''),
  key: z.string(),
  read_only: z.boolean().optional(),
});

export interface Runner {
  id: number;
  name: string;
  runner_group_id: number;
  os: string;
  status: 'online' | 'offline';
  busy: boolean;
  labels: { name: string; type: 'custom' }[];
}

export interface DeployKey {
  id: number;
  key: string;
  url: string;
  title: string;
  verified: boolean;
  created_at: string;
  read_only: boolean;
}

function failure(status: number, message: string, more: object = {}): Answer {
  return { status, body: { message, documentation_url: 'https://docs.github.com/rest', ...more } };
}

/** What GitHub says of something that is missing, and of everything that the token may not see. */
export const notFound = failure(404, 'Not Found');
export const unavailable = failure(503, 'Service Unavailable');

/** The hourly limit, on a server whose clock is years from ours. */
export function primaryRateLimit(resetSeconds: number, status = 403): Fault {
  const date = 'Mon, 01 Jan 2001 00:00:00 GMT';
  const reset = String(Date.parse(date) / 1000 + resetSeconds);
  const headers = { date, 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset };
  return () => ({ ...failure(status, 'API rate limit exceeded for user ID 1.'), headers });
}

/** The limit on bursts, which may come with no `retry-after`. */
export function secondaryRateLimit(retryAfterSeconds: number | null, status = 403): Fault {
  const headers = {
    'x-ratelimit-remaining': '4000',
    'x-ratelimit-reset': '4102444800',
    ...(retryAfterSeconds === null ? {} : { 'retry-after': String(retryAfterSeconds) }),
  };
  return () => ({ ...failure(status, 'You have exceeded a secondary rate limit.'), headers });
}

/** GitHub's runner and deploy key API on loopback. A target is `repos/OWNER/NAME` or `orgs/NAME`; all of them exist. */
export async function startGithub({ enterprise = false } = {}) {
  const prefix = enterprise ? '/api/v3' : '';
  const token = `ghp_${randomBytes(18).toString('hex')}`;
  const targets = new Map<string, { runners: Runner[]; keys: DeployKey[] }>();
  /** Every just-in-time config that was given out. */
  const configs: string[] = [];
  let lastId = 0;
  const targetIds = new Map<object, number>();

  function at(target: string) {
    const held = targets.get(target.toLowerCase()) ?? { runners: [], keys: [] };
    targets.set(target.toLowerCase(), held);
    return held;
  }

  /** Moves a target, with its id and all that it holds. A new one takes the old name. */
  function rename(from: string, to: string): void {
    targets.set(to, at(from));
    targets.delete(from);
  }

  function addRunner(target: string, name: string, names: readonly string[] = [], group = 1): Runner {
    // The case that comes back is not promised, so it is never the one that went in.
    const labels = names.map((label) => ({ name: label.toUpperCase(), type: 'custom' as const }));
    const runner: Runner = {
      id: ++lastId,
      name,
      runner_group_id: group,
      os: 'unknown',
      status: 'offline',
      busy: false,
      labels,
    };
    at(target).runners.push(runner);
    return runner;
  }

  function addKey(target: string, title: string, key = 'ssh-ed25519 AAAA', readOnly = false): DeployKey {
    const id = ++lastId;
    const url = `${baseUrl}/${target}/keys/${id}`;
    const added = { id, key, url, title, verified: true, created_at: new Date().toISOString(), read_only: readOnly };
    at(target).keys.push(added);
    return added;
  }

  function createRunner(target: string, body: unknown): Answer {
    const { data } = runnerRequest.safeParse(body);
    if (!data) return failure(422, 'Invalid request.');
    if (at(target).runners.some(({ name }) => name === data.name)) {
      return failure(409, `Already exists - A runner with the name ${data.name} already exists.`);
    }
    configs.push(randomBytes(48).toString('base64'));
    const runner = addRunner(target, data.name, data.labels, data.runner_group_id);
    return { status: 201, body: { runner, encoded_jit_config: configs.at(-1) } };
  }

  function createKey(target: string, body: unknown): Answer {
    const { data } = keyRequest.safeParse(body);
    const key = data?.key.split(' ').slice(0, 2).join(' ') ?? '';
    const invalid = (message: string) =>
      failure(422, 'Validation Failed', { errors: [{ resource: 'PublicKey', code: 'custom', field: 'key', message }] });
    if (!data || !isPublicKey(key)) return invalid('key is invalid');
    const inUse = [...targets.values()].some(({ keys }) => keys.some((other) => other.key === key));
    return inUse
      ? invalid('key is already in use')
      : { status: 201, body: addKey(target, data.title, key, data.read_only) };
  }

  function serve({ method, url, headers, body }: Received): Answer {
    if (headers.authorization !== `Bearer ${token}`) return failure(401, 'Bad credentials');
    const [, target, kind, item] =
      (url.pathname.startsWith(prefix) && ROUTE.exec(url.pathname.slice(prefix.length))) || [];
    if (!target || (kind === 'keys' && target.startsWith('orgs/'))) return notFound;
    if (kind === undefined) {
      if (!targetIds.has(at(target))) targetIds.set(at(target), targetIds.size + 1);
      return method === 'GET' ? { status: 200, body: { id: targetIds.get(at(target)) } } : notFound;
    }
    const { runners, keys } = at(target);
    if (method === 'POST' && kind === 'keys') return item ? notFound : createKey(target, body);
    if (method === 'POST') return item === 'generate-jitconfig' ? createRunner(target, body) : notFound;
    if (method === 'GET' && !item) {
      if (kind === 'keys') return pageOf(url, keys, (page) => page);
      const named = runners.filter(({ name }) => name === (url.searchParams.get('name') ?? name));
      return pageOf(url, named, (page) => ({ total_count: named.length, runners: page }));
    }
    const entries: (Runner | DeployKey)[] = kind === 'keys' ? keys : runners;
    const entry = entries.find(({ id }) => String(id) === item);
    if (entry && method === 'GET') return { status: 200, body: entry };
    if (!entry || method !== 'DELETE') return notFound;
    if ('busy' in entry && entry.busy)
      return failure(422, `Bad request - Runner "${entry.name}" is still running a job`);
    entries.splice(entries.indexOf(entry), 1);
    return { status: 204 };
  }

  const server = await startLoopback(serve);
  const baseUrl = server.origin + prefix;
  return { ...server, baseUrl, token, configs, at, rename, addRunner, addKey };
}

/** Pages are cut from the live list by offset, so they shift as entries come and go. */
function pageOf<Entry>(url: URL, entries: readonly Entry[], wrap: (page: Entry[]) => unknown): Answer {
  const perPage = Math.min(100, Number(url.searchParams.get('per_page') ?? 30));
  const page = Number(url.searchParams.get('page') ?? 1);
  const next = new URL(url);
  next.searchParams.set('page', String(page + 1));
  const headers = page * perPage < entries.length ? { link: `<${next}>; rel="next"` } : undefined;
  return { status: 200, headers, body: wrap(entries.slice((page - 1) * perPage, page * perPage)) };
}

function isPublicKey(text: string): boolean {
  try {
    return Boolean(sshpk.parseKey(text, 'ssh'));
  } catch {
    return false;
  }
}
