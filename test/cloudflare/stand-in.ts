import { randomBytes, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { type Answer, type Received, startLoopback } from '../github/loopback.js';

// Paths and fields follow Cloudflare's TypeScript SDK (7.3.0), and errors 10007 and 10220 follow Wrangler (4.86.0).
// The other error codes, and the status of each error, are the stand-in's own.

const deploymentRequest = z.strictObject({
  strategy: z.literal('percentage'),
  versions: z
    .array(z.strictObject({ version_id: z.guid(), percentage: z.number() }))
    .refine((versions) => versions.reduce((sum, { percentage }) => sum + percentage, 0) === 100),
  annotations: z.strictObject({ 'workers/message': z.string().max(1000).optional() }).optional(),
});

type Versions = { version_id: string; percentage: number }[];

export function failure(status: number, code: number, message: string): Answer {
  return { status, body: { success: false, errors: [{ code, message }], messages: [], result: null } };
}

export const unavailable = failure(503, 1, 'Service unavailable');
export const denied = failure(403, 2, 'Authentication error');

/** The versions and deployments of one Worker on loopback. It starts with `baseline` at 100%, and `candidate` uploaded. */
export async function startCloudflare() {
  const [token, accountId, worker] = [randomBytes(20).toString('hex'), randomBytes(16).toString('hex'), 'app-staging'];
  /** For each version, a stand-in for the values of its secrets. */
  const secrets = new Map<string, string>();
  /** Newest first. */
  const deployments: { id: string; versions: Versions; annotations?: object }[] = [];

  function upload(withSecrets = 'first'): string {
    const id = randomUUID();
    secrets.set(id, withSecrets);
    return id;
  }

  function record(versions: Versions, annotations?: object) {
    const made = { id: randomUUID(), created_on: new Date().toISOString(), source: 'api', strategy: 'percentage' };
    deployments.unshift({ ...made, versions, annotations });
    return deployments[0];
  }

  /** Deploys as a person would, with the traffic split evenly. */
  function deploy(...ids: string[]): void {
    record(ids.map((version_id) => ({ version_id, percentage: 100 / ids.length })));
  }

  const active = (): string[] => deployments[0]?.versions.map(({ version_id }) => version_id) ?? [];

  function bringsBackOldSecrets(id: string): boolean {
    const [order, present = ''] = [[...secrets.keys()], active()[0]];
    return order.indexOf(id) < order.indexOf(present) && secrets.get(id) !== secrets.get(present);
  }

  function serve({ method, url, headers, body }: Received): Answer {
    const success = (result: unknown) => ({ status: 200, body: { success: true, errors: [], messages: [], result } });
    if (headers.authorization !== `Bearer ${token}`) return denied;
    const script = `/client/v4/accounts/${accountId}/workers/scripts/${worker}`;
    const deployable = [...secrets.keys()].reverse().slice(0, 100);
    if (method === 'GET' && url.pathname === `${script}/versions`) {
      const ids = url.searchParams.get('deployable') === 'true' ? deployable : deployable.slice(0, 10);
      return success({ items: ids.map((id) => ({ id })) });
    }
    if (url.pathname !== `${script}/deployments`) {
      return failure(404, 10007, 'This Worker does not exist on your account.');
    }
    if (method === 'GET') return success({ deployments: deployments.slice(0, 10) });
    const { data } = deploymentRequest.safeParse(body);
    if (method !== 'POST' || !data) return failure(400, 3, 'Invalid deployment.');
    const ids = data.versions.map(({ version_id }) => version_id);
    if (!ids.every((id) => deployable.includes(id))) return failure(400, 4, 'Version not found.');
    if (ids.some(bringsBackOldSecrets) && url.searchParams.get('force') !== 'true') {
      return failure(400, 10220, 'The following secrets have changed: API_KEY');
    }
    return success(record(data.versions, data.annotations));
  }

  const [baseline, candidate] = [upload(), upload()];
  deploy(baseline);
  const server = await startLoopback(serve);
  const options = { baseUrl: `${server.origin}/client/v4`, token, accountId, worker };
  return { ...server, options, baseline, candidate, deployments, upload, deploy, active };
}
