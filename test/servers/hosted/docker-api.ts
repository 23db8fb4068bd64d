import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import type { TestContext } from 'vitest';
import * as z from 'zod';
import type { Machine } from './machine.js';
import { Answer, checker, type Request, startStandIn } from './stand-in.js';

// A stand-in for the /v1 API of Docker Sandboxes and for the sign-in, written from Docker's OpenAPI description and
// manual. It has the routes and fields that the adapter uses, with their constraints, and refuses all others.

const refusal = (status: number, code: string, message: string) => new Answer(status, { code, message, details: [] });
const invalid = (message: string) => refusal(400, 'invalidArgument', message);
const notFound = () => refusal(404, 'notFound', 'not found');
const checked = checker(invalid);

const duration = z.string().regex(/^\d+(\.\d{1,9})?s$/);
const int64 = z.union([z.int(), z.string().regex(/^\d+$/)]).transform(Number);
const createRequest = z.strictObject({
  displayName: z
    .string()
    .max(64)
    .regex(/^[\w-]*$/)
    .optional(),
  labels: z
    .record(z.string(), z.string())
    .refine((labels) => Object.keys(labels).length <= 64)
    .optional(),
  imageRef: z.string().min(1),
  resources: z
    .strictObject({ cpus: z.literal([1, 2, 4, 8, 16]), memoryMib: int64 })
    .refine(({ cpus, memoryMib }) => memoryMib === cpus * 2048, 'is not a supported pair'),
  networkPolicies: z.array(z.strictObject({ mode: z.literal('denyAll') })).optional(),
  startupExecution: z
    .strictObject({
      rawImage: z.strictObject({ start: z.strictObject({ argv: z.tuple([z.string().min(1)], z.string()) }) }),
    })
    .optional(),
  features: z
    .strictObject({
      timeouts: z.strictObject({
        timeout: duration,
        onTimeout: z.literal('delete').optional(),
        autoResume: z.boolean().optional(),
      }),
    })
    .optional(),
});
const listQuery = z.strictObject({
  pageSize: int64.pipe(z.number().max(100)).optional(),
  pageToken: z.string().optional(),
  filter: z
    .string()
    .regex(/^(display_name|uid)=[^,]*$/)
    .optional(),
});
const credentialRequest = z.strictObject({
  permissions: z
    .array(z.enum(['sandboxesExec', 'sandboxesFilesRead', 'sandboxesFilesWrite']))
    .min(1)
    .refine((names) => new Set(names).size === names.length),
});
const execRequest = z.strictObject({ cmd: z.array(z.string()).min(1), user: z.string().optional() });
const fileHeader = z.strictObject({ path: z.string().min(1) });

interface Sandbox {
  readonly uid: string;
  readonly serial: number;
  readonly owner: string;
  readonly request: z.output<typeof createRequest>;
  status: string;
  version: number;
  /** Part of its endpoint's address, which moves when this does. */
  place: number;
  machine?: Promise<Machine>;
  failure?: object;
}

/** The protocol's JSON leaves out every zero, false and empty value. */
const sparse = (fields: object) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value && value.length !== 0));

export async function startDockerApi(t: TestContext) {
  const state = {
    pats: { ada: 'dckr_pat_made-up-for-ada', bob: 'dckr_pat_made-up-for-bob' } as Record<string, string>,
    isRevoked: false,
    isServed: true,
    pageSize: 3,
    startMs: 30,
    deleteMs: 30,
    endpointTokenMs: 300_000,
    outputBytes: 2 ** 16,
    plainFileBytes: 2 ** 20,
    sandboxes: new Map<string, Sandbox>(),
    keys: new Map<string, { request: object; answer: Answer }>(),
    accessTokens: new Map<string, string>(),
    endpointTokens: new Map<string, { uid: string; permissions: string[]; expiresAt: number }>(),
    issued: [] as string[],
  };
  const { gateway, machine, after } = await startStandIn(t, handle);
  let serial = 0;

  const change = (sandbox: Sandbox, fields: Partial<Sandbox> = {}) =>
    void Object.assign(sandbox, fields, { version: sandbox.version + 1 });
  const etagOf = ({ version }: Sandbox) => `"v${version}"`;
  const bearerOf = ({ headers }: Request) => /^Bearer (.+)$/.exec(headers.authorization ?? '')?.[1] ?? '';

  function shown(sandbox: Sandbox) {
    const { uid, request, status, place, failure } = sandbox;
    const endpoint = status === 'running' ? { uri: `${gateway.url}/at/${place}/${uid}`, protocol: 'http' } : undefined;
    const core = { status, etag: etagOf(sandbox), labels: request.labels, createdAt: '2026-01-01T00:00:00Z', endpoint };
    return { name: `sandboxes/${uid}`, uid, displayName: request.displayName, failure, core };
  }

  function accessToken(owner: string) {
    const claims = { jti: randomUUID(), 'https://hub.docker.com': { uuid: `uuid-of-${owner}`, username: owner } };
    const token = [{ alg: 'RS256' }, claims, 'made-up']
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    state.accessTokens.set(token, owner);
    state.issued.push(token);
    return token;
  }

  function signIn({ body }: Request) {
    const { identifier, secret } = checked(z.strictObject({ identifier: z.string(), secret: z.string() }), body);
    if (state.isRevoked || state.pats[identifier] !== secret)
      throw new Answer(401, { message: `bad secret ${secret}` });
    return new Answer(200, { access_token: accessToken(identifier) });
  }

  function remove(sandbox: Sandbox) {
    if (sandbox.status === 'deleting') return;
    change(sandbox, { status: 'deleting' });
    after(state.deleteMs, async () => {
      await (await sandbox.machine)?.stop();
      state.sandboxes.delete(sandbox.uid);
    });
  }

  async function boot(sandbox: Sandbox) {
    if (sandbox.status !== 'creating') return;
    if (sandbox.request.imageRef.startsWith('missing')) {
      return change(sandbox, {
        status: 'failed',
        failure: { code: 'notFound', message: 'the image cannot be pulled' },
      });
    }
    sandbox.machine = machine();
    await sandbox.machine;
    if (sandbox.status !== 'creating') return;
    change(sandbox, { status: 'running' });
    const timeout = sandbox.request.features?.timeouts.timeout;
    if (timeout) after(Number.parseFloat(timeout) * 1000, () => remove(sandbox));
  }

  function create({ body, headers }: Request, owner: string) {
    const request = checked(createRequest, body);
    const key = `${owner}/${headers['idempotency-key'] ?? randomUUID()}`;
    const first = state.keys.get(key);
    if (first && isDeepStrictEqual(first.request, request)) return first.answer;
    if (first) throw refusal(409, 'failedPrecondition', 'the key was used with another payload');
    const sandbox = { uid: randomUUID(), serial: ++serial, owner, request, status: 'creating', version: 1, place: 1 };
    state.sandboxes.set(sandbox.uid, sandbox);
    after(state.startMs, () => boot(sandbox));
    const answer = new Answer(202, shown(sandbox));
    state.keys.set(key, { request, answer });
    return answer;
  }

  /** The filter applies within a page, so a page can be short or empty, and still have a next. */
  function list({ query }: Request, owner: string) {
    const { pageToken, filter = '' } = checked(listQuery, query);
    const [from = '0', firstFilter = filter] = pageToken ? JSON.parse(pageToken) : [];
    if (firstFilter !== filter) throw invalid('the filter has changed between pages');
    const rest = [...state.sandboxes.values()].filter((one) => one.owner === owner && one.serial > Number(from));
    const page = rest.slice(0, state.pageSize);
    const fits = ({ uid, request }: Sandbox) =>
      ['', `uid=${uid}`, `display_name=${request.displayName}`].includes(filter);
    const nextPageToken = rest.length > page.length && JSON.stringify([page.at(-1)?.serial, filter]);
    return new Answer(200, sparse({ sandboxes: page.filter(fits).map(shown), nextPageToken }));
  }

  function deleteOne({ query, headers }: Request, sandbox: Sandbox | undefined) {
    const { force } = checked(z.strictObject({ force: z.stringbool().optional() }), query);
    if (!headers['if-match']) throw refusal(428, 'failedPrecondition', 'etag_required');
    if (sandbox === undefined) return new Answer(204);
    if (headers['if-match'] !== etagOf(sandbox)) throw refusal(412, 'failedPrecondition', 'etag_mismatch');
    if (!force && sandbox.status !== 'stopped') throw refusal(409, 'failedPrecondition', 'it has not stopped');
    remove(sandbox);
    return new Answer(202, shown(sandbox));
  }

  function credential({ body }: Request, { uid }: Sandbox) {
    const { permissions } = checked(credentialRequest, body);
    const [token, expiresAt] = [`endpoint-${randomUUID()}`, Date.now() + state.endpointTokenMs];
    state.endpointTokens.set(token, { uid, permissions, expiresAt });
    state.issued.push(token);
    const expireTime = new Date(expiresAt).toISOString();
    return new Answer(200, { token, expireTime, permissions, sandbox: `sandboxes/${uid}`, audience: 'stand-in' });
  }

  function management(request: Request) {
    const { route, headers } = request;
    const owner = state.accessTokens.get(bearerOf(request));
    if (owner === undefined || state.isRevoked) throw refusal(401, 'unauthenticated', `bad token ${bearerOf(request)}`);
    const [, method, uid, action = ''] = /^(\w+) \/sandboxes\/v1\/sandboxes(?:\/([^/]+)(\/.*)?)?$/.exec(route) ?? [];
    if (!state.isServed) throw notFound();
    if (method === 'POST' && uid === undefined) return create(request, owner);
    if (method === 'GET' && uid === undefined) return list(request, owner);
    const sandbox = [...state.sandboxes.values()].find((one) => one.uid === uid && one.owner === owner);
    if (method + action === 'DELETE') return deleteOne(request, sandbox);
    if (headers['idempotency-key']) throw invalid('this operation takes no idempotency key');
    if (sandbox && method + action === 'GET') return new Answer(200, shown(sandbox), { etag: etagOf(sandbox) });
    if (sandbox && method + action === 'POST/endpoint-credentials') return credential(request, sandbox);
    throw notFound();
  }

  async function exec({ body }: Request, inside: Machine) {
    const { cmd, user } = checked(execRequest, body);
    const ended = await inside.run(cmd, { asRoot: user === 'root' });
    const stdout = ended.stdout.subarray(0, state.outputBytes);
    const stderr = ended.stderr.subarray(0, state.outputBytes - stdout.length);
    const incomplete = ended.stdout.length + ended.stderr.length > state.outputBytes;
    const streams = { stdout: stdout.toString('base64'), stderr: stderr.toString('base64') };
    return new Answer(200, sparse({ exitCode: ended.exitCode, ...streams, incomplete }));
  }

  function plain(bytes: Buffer) {
    if (bytes.length > state.plainFileBytes)
      throw refusal(429, 'resourceExhausted', 'the file is over the message cap');
    return bytes;
  }

  async function write(inside: Machine, path: string, bytes: Buffer) {
    await writeFile(inside.pathOf(path), bytes, { mode: 0o644 }).catch(() => Promise.reject(notFound()));
  }

  async function upload({ body, headers }: Request, inside: Machine) {
    const [, boundary] = /^multipart\/form-data; boundary=(.+)$/.exec(headers['content-type'] ?? '') ?? [];
    const [before, ...parts] = `\r\n${body.toString('latin1')}`.split(`\r\n--${boundary}`);
    const contentOf = (part = '', name: string, type: string) => {
      const head = `\r\nContent-Disposition: form-data; name="${name}"\r\nContent-Type: ${type}\r\n\r\n`;
      if (!part.startsWith(head)) throw invalid(`a part is not ${name}`);
      return Buffer.from(part.slice(head.length), 'latin1');
    };
    if (before !== '' || parts.length !== 3 || parts[2] !== '--\r\n') throw invalid('the form is not one whole pair');
    const { path } = checked(fileHeader, contentOf(parts[0], 'metadata', 'application/json'));
    await write(inside, path, contentOf(parts[1], 'content', 'application/octet-stream'));
    return new Answer(200, { filesWritten: 1 });
  }

  async function download({ query }: Request, inside: Machine) {
    const { paths: path } = checked(z.strictObject({ paths: z.string() }), query);
    const bytes = await readFile(inside.pathOf(path)).catch(() => undefined);
    const part = (name: string, content: object) => [
      `--part\r\nContent-Type: application/${Buffer.isBuffer(content) ? 'octet-stream' : 'json'}\r\n`,
      `Content-Disposition: attachment; name=${name}\r\n\r\n`,
      Buffer.isBuffer(content) ? content : JSON.stringify(content),
      '\r\n',
    ];
    const parts = bytes
      ? [...part('metadata', { path }), ...part('content', bytes)]
      : part('error', { path, failure: notFound().body });
    const body = Buffer.concat([...parts, '--part--\r\n'].map((piece) => Buffer.from(piece)));
    return new Answer(200, body, { 'content-type': 'multipart/mixed; boundary=part' });
  }

  const operations: Record<string, [string, (request: Request, inside: Machine) => Promise<Answer>]> = {
    'POST processes/exec': ['sandboxesExec', exec],
    'POST files/upload': ['sandboxesFilesWrite', upload],
    'GET files/download': ['sandboxesFilesRead', download],
    'PUT files/content': [
      'sandboxesFilesWrite',
      async ({ query, body, headers }, inside) => {
        checked(z.literal('application/octet-stream'), headers['content-type']);
        const { path } = checked(fileHeader, query);
        await write(inside, path, plain(body));
        return new Answer(200, { info: { path, size: `${body.length}` } });
      },
    ],
    'GET files/content': [
      'sandboxesFilesRead',
      async ({ query }, inside) => {
        const path = inside.pathOf(checked(fileHeader, query).path);
        return new Answer(200, plain(await readFile(path).catch(() => Promise.reject(notFound()))));
      },
    ],
  };

  async function handle(request: Request) {
    if (request.route === 'POST /hub/v2/auth/token') return signIn(request);
    const [, method, place, uid = '', path] = /^(\w+) \/at\/(\d+)\/([^/]+)\/v1\/(.*)$/.exec(request.route) ?? [];
    if (method === undefined) return management(request);
    if (state.accessTokens.has(bearerOf(request))) throw new Error("The account's token was sent to an endpoint.");
    const [sandbox, grant] = [state.sandboxes.get(uid), state.endpointTokens.get(bearerOf(request))];
    const [permission, operation] = operations[`${method} ${path}`] ?? [];
    if (sandbox?.place !== Number(place) || operation === undefined) throw notFound();
    if (grant?.uid !== uid || grant.expiresAt <= Date.now()) throw refusal(401, 'unauthenticated', 'bad token');
    if (!grant.permissions.includes(permission)) throw refusal(403, 'permissionDenied', `it needs ${permission}`);
    if (sandbox.status !== 'running') throw refusal(503, 'unavailable', 'the sandbox is not running');
    return operation(request, await sandbox.machine);
  }

  return Object.assign(state, {
    gateway,
    change,
    accessToken,
    baseUrl: `${gateway.url}/sandboxes`,
    hubUrl: `${gateway.url}/hub`,
  });
}
