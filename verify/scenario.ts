import * as z from 'zod';
import { CloseoutError } from '../events/errors.js';
import { callsOf, providersOf } from '../fake-backend/backend.js';
import { faultFits, faultNames } from '../fake-backend/faults.js';

const ms = z
  .int()
  .min(0)
  .max(365 * 86_400_000);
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
});

const provider = z.strictObject({
  idempotentCreate: z.boolean().optional(),
  readLagMs: ms.optional(),
  createWindowMs: ms.optional(),
  lookalikes: z.int().min(0).max(10_000).optional(),
  oneTimeSecret: z.boolean().optional(),
  tries: z.int().min(1).max(100).optional(),
  microsPerHour: z.int().min(0).optional(),
  dependsOn: z.array(z.string()).optional(),
  deleteAfter: z.array(z.string()).optional(),
  namesInstance: z.boolean().optional(),
  shared: z.boolean().optional(),
  splitRollout: z.boolean().optional(),
});

const fault = z.strictObject({
  on: z.string(),
  fault: z.enum(faultNames),
  times: z.union([z.int().min(0), z.literal('always')], 'must be a number or "always"').optional(),
  after: z.int().min(0).optional(),
  ms: ms.optional(),
});

const step = z.discriminatedUnion('do', [
  z.strictObject({ do: z.enum(['heal', 'cleanup', 'resolve-attempt', 'abandon-artifacts', 'new-run', 'converge']) }),
  z.strictObject({ do: z.literal('write-off'), reason: z.string().optional() }),
  z.strictObject({ do: z.literal('wait'), ms }),
  z.strictObject({ do: z.literal('reconcile-usage'), micros: z.int().min(0) }),
]);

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
    afterwards: z.array(step).max(1000).optional(),
    expect: z.record(z.string(), z.json()).optional(),
  })
  .superRefine(({ providers, faults = [] }, context) => {
    const all = providersOf(providers);
    if (all.host === undefined || all.host.shared)
      context.addIssue({ code: 'custom', path: ['providers', 'host'], message: 'every run needs a host of its own' });
    faults.forEach(({ on, fault: name }, index) => {
      const [resource = '', call = ''] = on.split(/\.(.*)/);
      const traits = Object.hasOwn(all, resource) ? all[resource] : undefined;
      const calls = traits ? [...callsOf(resource, traits), 'read', 'confirm'] : [];
      const refuse = (message: string): void => context.addIssue({ code: 'custom', path: ['faults', index], message });
      if (traits === undefined) refuse(`"${on}" must start with one of ${Object.keys(all).join(', ')}`);
      else if (!calls.includes(call)) refuse(`"${on}" is not a call; the ${resource} has ${calls.join(', ')}`);
      else if (!faultFits(name, call)) refuse(`${name} cannot happen to ${on}`);
    });
  });

/** A script for the fake world, as a scenario file holds it. */
export type Scenario = z.input<typeof schema>;
export type CheckedScenario = z.output<typeof schema>;
export type Step = z.output<typeof step>;

export function checkScenario(value: unknown): CheckedScenario {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .slice(0, 5)
    .map(({ path, message }) => `${z.core.toDotPath(path) || 'scenario'}: ${message}`);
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
