import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { CloseoutError } from '../events/errors.js';
import { callsOf, providersOf } from '../fake-backend/backend.js';
import { faultFits, faultNames } from '../fake-backend/faults.js';

const yearMs = 365 * 86_400_000;
const ms = z.int().min(0).max(yearMs);
const file = z.union([z.string(), z.strictObject({ symlink: z.string() }), z.strictObject({ bytes: z.int().min(0) })]);

const task = z.strictObject({
  exitCode: z.int().nullish(),
  signal: z.string().nullish(),
  outOfMemory: z.boolean().optional(),
  integrityFailed: z.boolean().optional(),
  durationMs: ms.optional(),
  files: z.record(z.string(), file).optional(),
  overruns: z.boolean().optional(),
  output: z.string().optional(),
  /** Makes it an interactive task, whose function sends this many commands over its duration. */
  commands: z.int().min(1).max(1000).optional(),
  /** The function of an interactive task throws an error of its own after its commands. */
  throws: z.boolean().optional(),
  /** The function of an interactive task does not wait for its commands. */
  leavesCommands: z.boolean().optional(),
  /** Makes it a session, which takes the calls in `order` and is then finished with `exitCode`. */
  session: z.strictObject({ idleMs: ms.min(1).optional() }).optional(),
});

const provider = z.strictObject({
  idempotentCreate: z.boolean().optional(),
  readLagMs: ms.optional(),
  createWindowMs: ms.optional(),
  lookalikes: z.int().min(0).max(10_000).optional(),
  oneTimeSecret: z.boolean().optional(),
  /** It has a secret for the task, and gives it again for as long as the resource exists. */
  rereadableSecret: z.boolean().optional(),
  tries: z.int().min(1).max(100).optional(),
  microsPerHour: z.int().min(0).optional(),
  dependsOn: z.array(z.string()).optional(),
  deleteAfter: z.array(z.string()).optional(),
  namesInstance: z.boolean().optional(),
  readsInBulk: z.boolean().optional(),
  shared: z.boolean().optional(),
  splitRollout: z.boolean().optional(),
});

const calls = {
  on: z.string(),
  times: z.union([z.int().min(0), z.literal('always')], 'must be a number or "always"').optional(),
  after: z.int().min(0).optional(),
};
const fault = z.strictObject({ ...calls, fault: z.enum(faultNames), ms: ms.optional() });

export const nonsenseNames = [
  'nothing',
  'text',
  'wrong-types',
  'unreadable',
  'throws-text',
  'throws-nothing',
  'throws-at-once',
] as const;
const nonsense = z.strictObject({ ...calls, answer: z.enum(nonsenseNames) });

/** Counted from the first run's first commit. */
const atMs = ms.min(1);
const nth = z.int().min(1).optional();
const disruption = z.discriminatedUnion('do', [
  z.strictObject({ do: z.literal('shutdown'), atMs, by: nth, graceMs: ms.optional(), awayMs: ms.optional() }),
  z.strictObject({ do: z.literal('store-outage'), atMs, ms, losesAnswer: z.boolean().optional() }),
  z.strictObject({ do: z.literal('set-clock'), atMs, offsetMs: z.int().min(-yearMs).max(yearMs) }),
  z.strictObject({ do: z.enum(['join', 'resume', 'cancel']), atMs, by: nth, run: nth }),
  z.strictObject({ do: z.literal('cleanup'), atMs, by: nth, quick: z.boolean().optional() }),
  z.strictObject({ do: z.literal('new-run'), atMs, by: nth }),
]);

const step = z.discriminatedUnion('do', [
  z.strictObject({ do: z.enum(['heal', 'cleanup', 'resolve-attempt', 'abandon-artifacts', 'new-run', 'converge']) }),
  z.strictObject({ do: z.literal('write-off'), reason: z.string().optional() }),
  z.strictObject({ do: z.literal('wait'), ms }),
  z.strictObject({ do: z.literal('reconcile-usage'), micros: z.int().min(0) }),
]);

const orderAction = z.discriminatedUnion('do', [
  z.strictObject({ do: z.enum(['cancel', 'shutdown', 'cleanup', 'exec', 'list-files']), by: nth }),
  z.strictObject({ do: z.literal('heal') }),
  z.strictObject({ do: z.literal('wait'), ms }),
]);
const orderStep = z.union(
  [
    z.string(),
    z.strictObject({ on: z.string(), denied: z.boolean().optional() }),
    z.strictObject({ until: z.string() }),
    orderAction,
  ],
  'must be a call, { "on", "denied" }, { "until" }, { "do": "wait", "ms" }, or "do" with heal, cancel, shutdown, cleanup, exec or list-files',
);

const schema = z
  .strictObject({
    title: z.string().optional(),
    request: z.record(z.string(), z.json()).optional(),
    task: task.optional(),
    providers: z.record(z.string(), provider.nullable()).optional(),
    faults: z.array(fault).max(1000).optional(),
    /** How many runs start together. The record is the first one's. */
    runs: z.int().min(1).max(100).optional(),
    latenciesMs: z.array(ms).min(1).optional(),
    /** How many controllers share the store. They start the runs in turn. */
    controllers: z.int().min(1).max(10).optional(),
    maxCallsPerScope: z.int().min(1).optional(),
    hooks: z.enum(['throw', 'reject']).optional(),
    nonsense: z.array(nonsense).max(1000).optional(),
    quotesSecrets: z.boolean().optional(),
    /** A controller that takes the place of another lacks the secrets that the request names. */
    losesSecrets: z.boolean().optional(),
    /** The order in which calls are answered, and what happens between them. */
    order: z.array(orderStep).max(1000).optional(),
    meanwhile: z.array(disruption).max(1000).optional(),
    afterwards: z.array(step).max(1000).optional(),
    expect: z.record(z.string(), z.json()).optional(),
  })
  .superRefine(
    (
      {
        providers,
        faults = [],
        nonsense = [],
        meanwhile = [],
        controllers = 1,
        runs = 1,
        task,
        order = [],
        afterwards = [],
      },
      context,
    ) => {
      const refuse = (path: (string | number)[], message: string): void =>
        context.addIssue({ code: 'custom', path, message });
      const all = providersOf(providers);
      if (all.host === undefined || all.host.shared) refuse(['providers', 'host'], 'every run needs a host of its own');
      if (task?.throws && task.commands === undefined)
        refuse(['task', 'throws'], 'only a task with commands can throw');
      if (task?.leavesCommands && task.commands === undefined)
        refuse(['task', 'leavesCommands'], 'only a task with commands can leave them');
      const hasOtherRuns = runs > 1 || afterwards.some((one) => one.do === 'new-run');
      if (task?.session && (task.commands !== undefined || meanwhile.length > 0 || hasOtherRuns))
        refuse(
          ['task', 'session'],
          'a session takes no "commands", "meanwhile" or other runs: put its calls in "order"',
        );

      function checkCall(
        path: (string | number)[],
        on: string,
        more: (resource: string) => string[],
      ): string | undefined {
        const [resource = '', call = ''] = on.split(/\.(.*)/);
        const traits = Object.hasOwn(all, resource) ? all[resource] : undefined;
        if (traits === undefined)
          return void refuse(path, `"${on}" must start with one of ${Object.keys(all).join(', ')}`);
        const known = [...callsOf(resource, traits), ...more(resource)];
        if (known.includes(call)) return call;
        return void refuse(path, `"${on}" is not a call; the ${resource} has ${known.join(', ')}`);
      }
      faults.forEach(({ on, fault: name }, index) => {
        const call = checkCall(['faults', index], on, () => ['read', 'confirm']);
        if (call !== undefined && !faultFits(name, call)) refuse(['faults', index], `${name} cannot happen to ${on}`);
      });
      nonsense.forEach(({ on }, index) => {
        checkCall(['nonsense', index], on, (resource) => (providers?.[resource]?.rereadableSecret ? ['secrets'] : []));
      });
      order.forEach((given, index) => {
        const one = typeof given === 'string' ? { on: given } : given;
        const path = ['order', index];
        if ('on' in one) {
          const call = checkCall(path, one.on, () => []);
          if ('denied' in one && call !== undefined && !['create', 'change', 'execute', 'report'].includes(call))
            refuse(path, 'only a create, a change, an execute or a report can be denied');
        }
        if (!('do' in one)) return;
        if ('by' in one && (one.by ?? 1) > controllers) refuse([...path, 'by'], `"controllers" is only ${controllers}`);
        if (!task?.session && (one.do === 'exec' || one.do === 'list-files'))
          refuse(path, `${one.do} needs task.session`);
        if (task?.session && one.do === 'shutdown') refuse(path, 'a session takes no shutdown');
      });
      meanwhile.forEach((one, index) => {
        if ('by' in one && (one.by ?? 1) > controllers)
          refuse(['meanwhile', index, 'by'], `"controllers" is only ${controllers}`);
        if ('run' in one && (one.run ?? 1) > runs) refuse(['meanwhile', index, 'run'], `"runs" is only ${runs}`);
      });
    },
  );

/** A script for the fake world, as a scenario file holds it. */
export type Scenario = z.input<typeof schema>;
export type CheckedScenario = z.output<typeof schema>;
export type Step = z.output<typeof step>;
export type Disruption = z.output<typeof disruption>;
export type OrderStep = z.output<typeof orderStep>;
export type OrderAction = Exclude<z.output<typeof orderAction>, { do: 'wait' }>;
export type Nonsense = z.output<typeof nonsense>;

export function checkScenario(value: unknown): CheckedScenario {
  return checkedBy(schema, value, 'scenario');
}

/** The value as the schema reads it. An error names the first few places that are wrong. */
export function checkedBy<Schema extends z.ZodType>(shape: Schema, value: unknown, name: string): z.output<Schema> {
  const parsed = shape.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.slice(0, 5).map(({ path, message }) => `${toDotPath(path) || name}: ${message}`);
  throw new CloseoutError('bad-request', problems.join('; '));
}

/** Where `actual` departs from a partial description. Objects match by the keys given, and arrays may be longer. */
export function mismatches(expected: unknown, actual: unknown, path = ''): string[] {
  if (typeof expected !== 'object' || expected === null) {
    return expected === actual
      ? []
      : [`${path}: expected ${JSON.stringify(expected)}, got ${JSON.stringify(actual) ?? 'nothing'}`];
  }
  if (typeof actual !== 'object' || actual === null || Array.isArray(expected) !== Array.isArray(actual)) {
    return [
      `${path}: expected ${Array.isArray(expected) ? 'an array' : 'an object'}, got ${JSON.stringify(actual) ?? 'nothing'}`,
    ];
  }
  return Object.entries(expected).flatMap(([key, value]) =>
    mismatches(
      value,
      Reflect.get(actual, key),
      Array.isArray(expected) ? `${path}[${key}]` : path ? `${path}.${key}` : key,
    ),
  );
}
