import { randomBytes, randomUUID } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { TestContext } from 'vitest';
import * as z from 'zod';
import type { Machine } from './machine.js';
import { Answer, checker, formIn, type Request, startStandIn } from './stand-in.js';

// A stand-in for E2B's API and for envd, written from E2B's specifications and the source of its server. It has the
// routes and fields that the adapter uses, and refuses all others. e2b-sdk.test.ts holds it to E2B's own client.

const refusal = (code: number, message: string, error_code?: string) => new Answer(code, { code, message, error_code });
const checked = checker((message) => refusal(400, `validation error: ${message}`));

const createRequest = z.strictObject({
  templateID: z.string(),
  metadata: z.record(z.string(), z.string()).optional(),
  timeout: z.int32().min(0).default(300),
  autoPause: z.boolean().optional(),
  autoResume: z.strictObject({ enabled: z.boolean() }).optional(),
  allow_internet_access: z.boolean().optional(),
});
const listQuery = z.strictObject({
  metadata: z.string().default(''),
  limit: z.coerce.number().int().min(1).max(100).default(100),
  nextToken: z.string().default('0'),
});
const startRequest = z.strictObject({
  process: z.strictObject({ cmd: z.string(), args: z.array(z.string()).default([]), cwd: z.string().optional() }),
  stdin: z.literal(false),
});
const fileQuery = z.strictObject({ path: z.string(), username: z.literal('root') });

interface Sandbox {
  readonly id: string;
  readonly serial: number;
  readonly teamId: string;
  readonly request: z.output<typeof createRequest>;
  readonly token: string;
  readonly machine: Machine;
  state: 'running' | 'paused' | 'killing';
}

export function frame(value: object, flags = 0) {
  const json = Buffer.from(JSON.stringify(value));
  const head = Buffer.from([flags, 0, 0, 0, 0]);
  head.writeUInt32BE(json.length, 1);
  return Buffer.concat([head, json]);
}

export async function startE2bApi(t: TestContext) {
  const state = {
    /** Each key's team. */
    teams: new Map<string, string>(),
    isRevoked: false,
    /** E2B turns idempotency on team by team. */
    keys: undefined as Map<string, { body: string; answer: Promise<Answer> }> | undefined,
    pageSize: 3,
    sandboxes: new Map<string, Sandbox>(),
    issued: [] as string[],
  };
  const { gateway, machine, after } = await startStandIn(t, handle);
  let serial = 0;

  function newKey(teamId: string = randomUUID()) {
    const key = `e2b_${randomBytes(20).toString('hex')}`;
    state.teams.set(key, teamId);
    state.issued.push(key);
    return { key, teamId };
  }

  function listed({ id, request, state }: Sandbox) {
    const times = { startedAt: '2026-01-01T00:00:00Z', endAt: '2026-01-01T01:00:00Z' };
    const size = { cpuCount: 2, memoryMB: 512, diskSizeMB: 1024 };
    const { templateID, metadata } = request;
    return { sandboxID: id, templateID, clientID: '0', envdVersion: '0.4.0', state, metadata, ...times, ...size };
  }

  async function kill(sandbox: Sandbox) {
    sandbox.state = 'killing';
    await sandbox.machine.stop();
    state.sandboxes.delete(sandbox.id);
  }

  async function createNew(body: Buffer, teamId: string) {
    const request = checked(createRequest, body);
    if (request.templateID.startsWith('missing')) throw refusal(404, `template '${request.templateID}' not found`);
    if (request.timeout > 3600) throw refusal(400, 'Timeout cannot be greater than 1 hours');
    const [id, token] = [`i${randomBytes(10).toString('hex')}`, randomBytes(32).toString('hex')];
    const sandbox: Sandbox = {
      id,
      token,
      teamId,
      request,
      machine: await machine(),
      serial: ++serial,
      state: 'running',
    };
    state.sandboxes.set(id, sandbox);
    state.issued.push(token);
    after(request.timeout * 1000, () =>
      request.autoPause ? Object.assign(sandbox, { state: 'paused' }) : kill(sandbox),
    );
    const { sandboxID, templateID, clientID, envdVersion } = listed(sandbox);
    return new Answer(201, { sandboxID, templateID, clientID, envdVersion, envdAccessToken: token });
  }

  function create({ body, headers }: Request, teamId: string) {
    const key = checked(
      z
        .string()
        .regex(/^[a-z0-9-]{1,255}$/)
        .optional(),
      headers['idempotency-key'],
    );
    const first = key && state.keys?.get(teamId + key);
    if (first && first.body !== `${body}`) throw refusal(409, 'The request differs', 'idempotency_request_mismatch');
    const answer = first ? first.answer : createNew(body, teamId);
    if (key) state.keys?.set(teamId + key, { body: `${body}`, answer });
    return answer;
  }

  function list({ query }: Request, teamId: string) {
    const { metadata, limit, nextToken } = checked(listQuery, query);
    const wanted = [...new URLSearchParams(decodeURIComponent(metadata))];
    const rest = [...state.sandboxes.values()]
      .filter((one) => one.teamId === teamId && one.state !== 'killing' && one.serial > Number(nextToken))
      .filter(({ request }) => wanted.every(([name, value]) => request.metadata?.[name] === value));
    const page = rest.slice(0, Math.min(limit, state.pageSize));
    return new Answer(
      200,
      page.map(listed),
      rest.length > page.length ? { 'x-next-token': `${page.at(-1)?.serial}` } : {},
    );
  }

  async function api(request: Request) {
    const { route, headers, query } = request;
    const teamId = state.teams.get(`${headers['x-api-key']}`);
    if (teamId === undefined || state.isRevoked) throw refusal(401, `Invalid API key ${headers['x-api-key']}`);
    if (route === 'POST /v2/sandboxes') return create(request, teamId);
    if (route === 'GET /v2/sandboxes') return list(request, teamId);
    const [, asked] = /^GET \/teams\/([^/]+)\/metrics\/max$/.exec(route) ?? [];
    if (asked !== undefined) {
      checked(z.strictObject({ metric: z.enum(['concurrent_sandboxes', 'sandbox_start_rate']) }), query);
      if (asked !== teamId) throw refusal(403, "You are not authorized to access this team's metrics");
      return new Answer(200, { timestamp: '2026-01-01T00:00:00Z', timestampUnix: 1767225600, value: 0 });
    }
    const [, method, id = ''] = /^(GET|DELETE) \/sandboxes\/([^/]+)$/.exec(route) ?? [];
    if (method === undefined) throw refusal(404, 'validation error: no matching operation was found');
    const sandbox = state.sandboxes.get(id);
    if (sandbox?.teamId !== teamId || (sandbox.state === 'killing' && method === 'GET')) {
      throw refusal(404, `Sandbox "${id}" doesn't exist or you don't have access to it`);
    }
    if (method === 'GET') return new Answer(200, { ...listed(sandbox), envdAccessToken: sandbox.token });
    await kill(sandbox);
    return new Answer(204);
  }

  async function start({ body, headers }: Request, inside: Machine) {
    if (headers['content-type'] !== 'application/connect+json') return new Answer(415);
    if (body[0] !== 0 || body.readUInt32BE(1) !== body.length - 5) throw refusal(400, 'not one whole frame');
    const { cmd, args, cwd } = checked(startRequest, body.subarray(5)).process;
    const asRoot = headers.authorization === `Basic ${btoa('root:')}`;
    const { exitCode, ...streams } = await inside.run([cmd, ...args], { asRoot, cwd });
    const events: object[] = [{ start: { pid: 100 } }, { keepalive: {} }];
    for (const [name, bytes] of Object.entries(streams)) {
      for (let at = 0; at < bytes.length; at += 1000)
        events.push({ data: { [name]: bytes.toString('base64', at, at + 1000) } });
    }
    events.push({ end: { ...(exitCode !== 0 && { exitCode }), exited: true, status: `exit status ${exitCode}` } });
    const frames = [...events.map((event) => frame({ event })), frame({}, 2)];
    return new Answer(200, Buffer.concat(frames), { 'content-type': 'application/connect+json' });
  }

  async function envd(request: Request) {
    const { route, headers, query } = request;
    if (headers['x-api-key']) throw new Error('The API key was sent to a sandbox.');
    const sandbox = state.sandboxes.get(`${headers['e2b-sandbox-id']}`);
    if (!sandbox || sandbox.state === 'paused' || headers['e2b-sandbox-port'] !== '49983') {
      throw refusal(502, 'The sandbox was not found');
    }
    if (route === 'GET /health') return new Answer(204);
    if (sandbox.state === 'killing') throw refusal(502, 'The sandbox was not found');
    if (headers['x-access-token'] !== sandbox.token) throw refusal(401, 'unauthorized access');
    if (route === 'POST /process.Process/Start') return start(request, sandbox.machine);
    if (route !== 'GET /files' && route !== 'POST /files') return new Answer(404);
    const { path } = checked(fileQuery, query);
    const file = sandbox.machine.pathOf(path);
    if (route === 'GET /files') {
      return new Answer(
        200,
        await readFile(file).catch(() => Promise.reject(refusal(404, `path '${path}' does not exist`))),
      );
    }
    const given = checked(z.file(), (await formIn(request))?.get('file'));
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, await given.bytes());
    return new Answer(200, [{ name: basename(path), type: 'file', path }]);
  }

  function handle(request: Request) {
    return request.headers['e2b-sandbox-id'] === undefined ? api(request) : envd(request);
  }

  return Object.assign(state, { gateway, newKey, kill, ...newKey() });
}
