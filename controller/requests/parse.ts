import { hash } from 'node:crypto';
import { resolve } from 'node:path';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { patternProblem } from '../../backends/file-patterns.js';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import { defaults, limits } from '../../events/limits.js';
import { policy } from '../../events/policy.js';
import type { LoggedRequest } from '../../events/request.js';
import type { PlanOptions } from '../../machines/plan.js';
import { withDefaults } from '../../machines/plan.js';
import { pathProblem, tidyPath } from '../../util/paths.js';
import type { AcquireRequest, RunRequest } from './request.js';

const text = z.string().refine((value) => !value.includes('\0'), 'contains a NUL byte');
const variable = z.string().regex(/^[A-Za-z_]\w*$/, 'is not a name for an environment variable');
const digest = z.hash('sha256').transform((hex) => hex.toLowerCase());
const count = z.int().min(0);
const stream = z.custom<object>((value) => Symbol.asyncIterator in Object(value));
const argv = z
  .array(text)
  .min(1, 'is empty; give a command')
  .refine(([command]) => command !== '', 'starts with an empty command');

function tidied(value: string, context: z.RefinementCtx): string {
  const problem = pathProblem(value) ?? patternProblem(value);
  if (problem !== undefined) context.addIssue(`${JSON.stringify(value)} ${problem}`);
  return tidyPath(value);
}
const path = z.string().transform(tidied);

/** A run's id becomes a label at every provider, and Kubernetes allows the least. The rest is room for `-retry`. */
const runId = z
  .string()
  .regex(/^[A-Za-z0-9]([\w.-]{0,55}[A-Za-z0-9])?$/, 'must be 1 to 57 letters and digits, with ".", "_" or "-" between')
  .refine((id) => id !== 'all', 'cannot be "all", which stands for every run');

const artifact = z.preprocess(
  (value) => (typeof value === 'string' ? { path: value } : value),
  z
    .strictObject({
      path: z.string(),
      required: z.boolean().default(true),
      maxBytes: count.optional(),
      sha256: digest.optional(),
      validator: z.string().optional(),
    })
    // "./!name" is a file whose name starts with "!".
    .transform((spec) => ({ ...spec, excludes: spec.path.startsWith('!'), path: spec.path.replace(/^!/, '') }))
    .transform((spec, context) => ({ ...spec, path: tidied(spec.path, context) })),
);

const phase = z.strictObject({
  name: z.string().regex(/^[A-Za-z][\w-]{0,31}$/, 'must be a word of at most 32 letters, digits, "_" or "-"'),
  argv,
});

const schema = z.strictObject({
  id: runId.optional(),
  argv: argv.optional(),
  phases: z
    .array(phase)
    .min(1)
    .max(limits.phases)
    .refine((phases) => new Set(phases.map(({ name }) => name)).size === phases.length, 'has two with one name')
    .optional(),
  task: z.custom((value) => typeof value === 'function', 'must be a function').optional(),
  finally: z
    .preprocess((value) => (typeof value === 'string' && value ? ['/bin/sh', '-c', value] : value), argv)
    .optional(),
  workdir: path.optional(),
  stdin: z
    .union([z.string(), z.boolean(), z.instanceof(Uint8Array), stream], 'must be text, bytes, a stream or true')
    .optional(),
  backend: z.string().optional(),
  deadlineMs: z.int().min(1, 'must be more than 0').max(limits.deadlineMs, 'is over the limit of 7 days').optional(),
  lifetimeMs: z.int().min(1, 'must be more than 0').max(limits.lifetimeMs, 'is over the limit of 14 days').optional(),
  input: z
    .strictObject({
      dir: text.min(1).optional(),
      include: z.array(path).optional(),
      exclude: z.array(path).optional(),
      git: z.boolean().optional(),
      fromRun: z.string().min(1).optional(),
    })
    .nullish(),
  artifacts: z.array(artifact).max(limits.artifacts, `has more than ${limits.artifacts}; use a glob`).optional(),
  keepLinks: z.boolean().optional(),
  checkpoint: z.enum(['always', 'failure']).optional(),
  maxCheckpointBytes: count.optional(),
  maxArtifactBytes: count.optional(),
  maxArtifactTotalBytes: count.optional(),
  maxArtifactFiles: count.max(limits.artifactFiles).optional(),
  maxOutputBytes: count.max(limits.outputBytes, 'is over the limit of 256 MiB').optional(),
  env: z.record(variable, text).optional(),
  secrets: z.array(variable).optional(),
  pin: z
    .strictObject({
      runtimeId: z.string().optional(),
      tools: z.record(text, z.string()).optional(),
      assets: z.record(text, digest).optional(),
    })
    .optional(),
  params: z.record(z.string(), z.record(z.string(), z.json())).optional(),
  with: z.array(z.string()).optional(),
  tags: z.record(z.string().min(1), z.string()).optional(),
  source: z.string().nullish(),
  retry: z.boolean().optional(),
});

function describe(issue: z.core.$ZodIssue): string {
  const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message;
  return `${toDotPath(issue.path) || 'request'}: ${message}`;
}

type Parsed = z.output<typeof schema>;

function phasesOf({ phases, argv, finally: last }: Parsed): LoggedRequest['phases'] {
  const main = phases ?? (argv ? [{ name: 'task', argv }] : []);
  if (last === undefined) return main;
  if (main.length === 0) throw badRequest('A task function takes no "finally". Use a finally block in it.');
  if (main.length === limits.phases) throw badRequest(`With "finally" there are more than ${limits.phases} phases.`);
  if (main.some(({ name }) => name === 'finally')) throw badRequest('A phase is called "finally" already. Rename it.');
  return [...main, { name: 'finally', argv: last, always: true }];
}

/** The input is read only once every check has passed. Until then, an empty one stands for it. */
function stdinOf({ stdin = false, task }: Parsed): LoggedRequest['stdin'] {
  if (stdin === false) return undefined;
  if (task !== undefined) throw badRequest('A task function takes no "stdin". Pass the data with writeFile.');
  return { sha256: hash('sha256', ''), bytes: 0 };
}

function inputOf({ input }: Parsed): Pick<LoggedRequest, 'input' | 'fromRun'> {
  if (input === null) return { input };
  const { dir, include = [], exclude = [], git, fromRun } = input ?? {};
  if (fromRun === undefined) {
    return { input: { dir: resolve(dir ?? '.'), include, exclude, gitOnly: dir === undefined, ...(git && { git }) } };
  }
  if (dir === undefined && !git && include.length + exclude.length === 0) return { input: null, fromRun };
  throw badRequest('A checkpoint is the whole input, so it takes no folder, git repository, include or exclude.');
}

function resultsOf(data: Parsed): Pick<PlanOptions['request'], 'artifacts' | 'excludedArtifacts' | 'checkpoint'> {
  const { artifacts: given = [], checkpoint: when, maxCheckpointBytes: maxBytes = defaults.maxCheckpointBytes } = data;
  const artifacts = given
    .filter(({ excludes }) => !excludes)
    .map((spec) => ({ ...spec, maxBytes: spec.maxBytes ?? data.maxArtifactBytes }));
  const exclusions = given.filter(({ excludes }) => excludes);
  const checked = exclusions.find(({ sha256, validator }) => (sha256 ?? validator) !== undefined);
  if (checked) throw badRequest(`"!${checked.path}" leaves files out, so it takes no hash or validator.`);
  if (artifacts.length === 0 && exclusions.length > 0) {
    throw badRequest('An artifact that starts with "!" leaves files out of the others, and there is no other.');
  }
  return { artifacts, excludedArtifacts: exclusions.map(({ path }) => path), checkpoint: when && { when, maxBytes } };
}

/** As `parseRequest`, for a backend with no host. It refuses the parts of a request that only a host could use. */
export function parseAcquireRequest(given: AcquireRequest, defaultBackend: string): LoggedRequest {
  if (typeof given !== 'object' || given === null) throw badRequest('acquire takes a request, such as { deadlineMs }.');
  refuseUnknown("acquire's request", given, [
    'id',
    'backend',
    'deadlineMs',
    'lifetimeMs',
    'params',
    'with',
    'tags',
    'source',
  ]);
  return parseRequest({ ...given, input: null }, defaultBackend, { idleMs: null });
}

/** Checks a request, fills in its defaults, and gives each part one spelling, so that equal requests compare equal. */
export function parseRequest(
  request: RunRequest,
  defaultBackend: string,
  session?: LoggedRequest['session'],
): LoggedRequest {
  const parsed = schema.safeParse(request);
  if (!parsed.success) throw badRequest(parsed.error.issues.slice(0, 5).map(describe).join('; '));
  const { data } = parsed;

  if (session) {
    const foreign = (['argv', 'phases', 'task', 'finally', 'stdin', 'retry'] as const).find((name) => data[name]);
    if (foreign) throw badRequest(`A session takes no "${foreign}". Its commands are sent once it is open.`);
    if (!z.int().min(1).nullable().safeParse(session.idleMs).success)
      throw badRequest('idleMs must be a whole number above 0.');
  } else if ([data.argv, data.phases, data.task].filter((given) => given !== undefined).length !== 1) {
    throw badRequest('Give exactly one of argv, phases and task.');
  }
  const doubled = data.secrets?.find((name) => Object.hasOwn(data.env ?? {}, name));
  if (doubled !== undefined) throw badRequest(`${doubled} is given both as a logged variable and as a secret.`);

  const logged = withDefaults({
    session,
    ...data,
    ...inputOf(data),
    checkpoint: undefined,
    ...resultsOf(data),
    backend: data.backend ?? defaultBackend,
    phases: phasesOf(data),
    stdin: stdinOf(data),
    workdir: data.workdir === '.' ? undefined : data.workdir,
    secrets: [...new Set(data.secrets)].sort(),
    with: [...new Set(data.with)].sort(),
  });
  const { deadlineMs, lifetimeMs } = logged;
  if (deadlineMs + policy.reportGraceMs >= lifetimeMs) {
    throw badRequest(
      `The deadline (${deadlineMs / 1000} s) plus 30 s does not fit in the lifetime (${lifetimeMs / 1000} s). ` +
        'Shorten the deadline, or lengthen the lifetime.',
    );
  }
  if (Buffer.byteLength(JSON.stringify(logged)) > limits.requestBytes) {
    throw badRequest('The request is over the limit of 1 MiB. Pass large data as an input file.');
  }
  return logged;
}
