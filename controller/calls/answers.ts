import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import type { Session } from '../../backends/host.js';
import type { ProviderTraits } from '../../backends/provider.js';
import { limits } from '../../events/limits.js';
import type { Report } from '../../events/report.js';
import { Call, CallError, type Redactor, timeoutMsOf } from './call.js';

// Whatever an adapter returns passes through `checked`, and whatever it throws through `failureOf`, before anything else
// sees it. An answer in the wrong shape is no answer. Above all, `undefined` is not "not found".

const maxNameLength = 4096;
const name = z.string().max(maxNameLength);
const id = name.min(1);
const strings = z.record(z.string(), z.string());
const bytes = z.custom<Uint8Array>((value) => value instanceof Uint8Array, 'is not bytes');
const method = z.custom((value) => typeof value === 'function', 'is not a function');
const isSmall = (value: unknown): boolean => JSON.stringify(value).length <= limits.answerBytes;
const tooLarge = `is over the limit of ${limits.answerBytes / 1024} KiB`;

const chunks = z.array(z.object({ stream: z.enum(['stdout', 'stderr']), bytes }));
const label = z.string().optional();
const resource = z.object({
  id,
  name: z.string(),
  labels: z.object({ owner: label, run: label, expiry: label }),
  revision: name.nullable(),
  running: z.boolean().optional(),
});

const result = z.object({
  exitCode: z.int().nullable().default(null),
  signal: z.string().max(32).nullable().default(null),
  durationMs: z.number().transform(Math.ceil),
  timedOut: z.boolean().optional(),
  outOfMemory: z.boolean().optional(),
  integrityFailed: z.boolean().optional(),
  phases: z
    .array(z.object({ name: z.string().max(64), durationMs: z.number() }))
    .max(limits.phases)
    .optional(),
  failedPhase: z.string().max(64).optional(),
  thrown: z.string().optional(),
  containment: z.enum(['complete', 'best-effort']).optional(),
});

const report: z.ZodType<Report> = z
  .discriminatedUnion('state', [
    z.object({ state: z.enum(['not-started', 'running']) }),
    z.object({
      state: z.literal('ended'),
      result: result.refine(({ failedPhase, exitCode }) => failedPhase === undefined || exitCode !== 0),
    }),
    z.object({ state: z.literal('invalid'), detail: z.string(), lost: z.boolean().optional() }),
  ])
  .catch({ state: 'invalid', detail: 'the report is malformed' });

/** The shape of each answer, by the adapter's method. */
const shapes = {
  instance: z.string().min(1).max(256),
  /** Its secrets are checked apart, so that bad ones do not cost the id. */
  create: z.object({ id, secrets: z.unknown().optional() }),
  /** Values that are given outside `env` and `files` would be neither handed to the task nor masked. */
  secrets: z
    .looseObject({
      env: strings.optional(),
      files: z.record(z.string(), z.object({ content: z.string(), localPath: z.string().optional() })).optional(),
    })
    .refine(({ env, files, ...rest }) => env || files || Object.keys(rest).length === 0, 'put them under env or files'),
  inspect: resource.nullable(),
  list: z.object({ resources: z.array(resource), next: z.string().nullable(), complete: z.boolean() }),
  /** The answers to these prove nothing, so any will do. */
  delete: z.unknown(),
  change: z.unknown(),
  restore: z.unknown(),
  capture: z.object({
    snapshot: z
      .object({ versions: z.array(z.object({ id: z.string(), percentage: z.number() })), detail: z.json().optional() })
      .refine(isSmall, tooLarge),
    foreign: z.boolean().default(false),
  }),
  manualRestore: z.string().refine(isSmall, tooLarge),
  handshake: z.object({ runtimeId: z.string(), tools: strings, assets: strings }).refine(isSmall, tooLarge),
  stage: z.object({ digest: name, files: z.int(), bytes: z.int() }),
  execute: report,
  report,
  finish: report,
  stop: z.enum(['shut-out', 'started']),
  output: z.object({ chunks, cursor: z.string().nullable() }),
  command: z.object({
    chunks,
    cursor: z.string().nullable(),
    state: z.enum(['not-started', 'running', 'ended']),
    ending: z
      .object({ exitCode: z.int().nullable(), signal: z.string().max(32).nullable(), timedOut: z.boolean() })
      .optional(),
    dropped: z.boolean().optional(),
  }),
  /** A session's `write`, `kill` and `writeFile` have no answer. */
  sessionCall: z.unknown(),
  listFiles: z.array(
    z.object({
      path: z.string(),
      plain: z.boolean(),
      bytes: z.number(),
      mode: z.int().min(0).optional(),
      kind: z.enum(['link', 'outside-link', 'special', 'empty-folder', 'unreadable-folder']).optional(),
      link: name.optional(),
      realPath: name.optional(),
    }),
  ),
  readFiles: z.object({ path: z.string(), error: z.unknown().optional() }),
  leftOut: z.array(z.string()),
  /** Only a refusal is checked here. Any other answer is a stream, which is checked as it is read. */
  readFile: z.object({ refused: z.enum(['not-found', 'too-large', 'not-a-plain-file']).optional() }),
  chunk: bytes,
  sha256: z.string(),
  interact: z.custom<Session>(
    (value) => z.object({ exec: method, writeFile: method, finish: method }).safeParse(value).success,
  ),
  exec: z.looseObject({
    exitCode: z.int().nullable(),
    signal: z.string().max(32).nullable().default(null),
    stdout: z.string(),
    stderr: z.string(),
    truncated: z.boolean().default(false),
  }),
};

type Method = keyof typeof shapes;
type Answers = { readonly [M in Method]: z.output<(typeof shapes)[M]> };

function maskedReport(given: Report, secrets: Redactor): Report {
  if (given.state === 'invalid') return { ...given, detail: secrets.redact(given.detail) };
  if (given.state !== 'ended') return given;
  const { signal, phases, failedPhase, thrown } = given.result;
  const masked = {
    signal: signal && secrets.maskName(signal),
    ...(phases && { phases: phases.map((phase) => ({ ...phase, name: secrets.maskName(phase.name) })) }),
    ...(failedPhase !== undefined && { failedPhase: secrets.maskName(failedPhase) }),
    ...(thrown !== undefined && { thrown: secrets.redact(thrown) }),
  };
  return { state: 'ended', result: { ...given.result, ...masked } };
}

/** How the text in each answer is made fit for the log. Ids and revisions are needed exactly, and stay as they are. */
const masks: { readonly [M in Method]?: (answer: Answers[M], secrets: Redactor) => Answers[M] } = {
  manualRestore: (text, secrets) => secrets.mask(text),
  handshake({ runtimeId, tools, assets }, secrets) {
    const masked = (pairs: Record<string, string>): Record<string, string> =>
      Object.fromEntries(Object.entries(pairs).map((pair) => pair.map((text) => secrets.maskName(text))));
    return { runtimeId: secrets.maskName(runtimeId), tools: masked(tools), assets: masked(assets) };
  },
  stage: (staged, secrets) => ({ ...staged, digest: secrets.maskName(staged.digest) }),
  execute: maskedReport,
  report: maskedReport,
  finish: maskedReport,
  // A file can only be read by its real path, so one whose path cannot be logged cannot be saved.
  listFiles: (entries, secrets) =>
    entries.map((entry) => {
      const path = secrets.maskName(entry.path).slice(0, maxNameLength);
      const isLoggable = [entry.link, entry.realPath].every((text) => !text || secrets.maskName(text) === text);
      return path === entry.path && isLoggable ? entry : { path, plain: false, bytes: entry.bytes };
    }),
  command: ({ ending, ...page }, secrets) =>
    ending ? { ...page, ending: { ...ending, signal: ending.signal && secrets.maskName(ending.signal) } } : page,
  exec: (ended, secrets) => ({
    ...ended,
    signal: ended.signal && secrets.maskName(ended.signal),
    stdout: secrets.mask(ended.stdout),
    stderr: secrets.mask(ended.stderr),
  }),
};

/** An adapter's answer, checked, capped and masked. */
export function checked<M extends Method>(method: M, answer: unknown, secrets: Redactor): Answers[M] {
  const parsed = shapes[method].safeParse(answer);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    const where = secrets.mask(toDotPath(issue?.path ?? [])).slice(0, 200);
    throw new CallError(
      'unknown',
      `the adapter's answer to ${method} is malformed: ${`${where} ${issue?.message}`.trim()}`,
    );
  }
  const value = parsed.data as Answers[M];
  return masks[method]?.(value, secrets) ?? value;
}

/** Calls one of an adapter's methods, waits for `timeoutMs` at most, and gives the checked answer. */
export function ask<M extends Method>(
  provider: ProviderTraits,
  method: M,
  call: Call,
  invoke: () => unknown,
  timeoutMs: number = timeoutMsOf(provider, method),
): Promise<Answers[M]> {
  return call.within(timeoutMs, invoke).then((answer) => checked(method, answer, Call.secretsOf(call)));
}
