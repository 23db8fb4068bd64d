import fc from 'fast-check';
import * as z from 'zod';
import { faultNames, type ScriptedFault } from '../../../fake-backend/faults.js';
import type { FakeTask } from '../../../fake-backend/world-host.js';
import { checkedBy } from '../../scenario.js';
import type { ServiceUnderTest } from './contract.js';

/** What each job's task does. A job's name is its id too. */
export const jobs = {
  passing: {},
  failing: { exitCode: 1 },
  slow: { durationMs: 600_000 },
} as const satisfies Record<string, FakeTask>;

export type Job = keyof typeof jobs;
export const jobNames = Object.keys(jobs) as Job[];

const ms = z.int().min(0).max(86_400_000);
const step = z.discriminatedUnion('do', [
  z.strictObject({ do: z.enum(['submit', 'read', 'cancel']), job: z.enum(['passing', 'failing', 'slow']) }),
  z.strictObject({ do: z.literal('exec'), again: z.boolean().optional() }),
  z.strictObject({ do: z.enum(['finish', 'crash', 'restart', 'heal']) }),
  z.strictObject({ do: z.enum(['wait', 'store-outage']), ms }),
  z.strictObject({
    do: z.literal('fault'),
    on: z.string(),
    fault: z.enum(faultNames).exclude(['cancel']),
    times: z.union([z.int().min(0), z.literal('always')]).optional(),
    ms: ms.optional(),
  }),
]);

/** One thing that a service's caller does, or that happens to the service. */
export type ServiceStep = z.output<typeof step>;

export function checkScript(script: unknown): ServiceStep[] {
  return checkedBy(z.object({ script: z.array(step).max(1000) }), { script }, 'script').script;
}

/** A script as the text of an array. */
export function scriptText(script: readonly ServiceStep[]): string {
  const field = ([key, value]: [string, unknown]): string => `${key}: ${JSON.stringify(value).replaceAll('"', "'")}`;
  return ['[', ...script.map((one) => `  { ${Object.entries(one).map(field).join(', ')} },`), ']'].join('\n');
}

const oneOf = (...steps: ServiceStep[]): fc.Arbitrary<ServiceStep> => fc.constantFrom(...steps);

/** These end within a start, a submit, a command, a short task and a slow one, and after all of them. */
const wait = oneOf(...[100, 15, 1000, 10_000, 120_000, 900_000].map((ms): ServiceStep => ({ do: 'wait', ms })));
const restart = oneOf({ do: 'restart' }, { do: 'crash' });
const outage = oneOf({ do: 'store-outage', ms: 300 }, { do: 'store-outage', ms: 30_000 });

/** The faults that lead to each thing that a service has to tell its callers. Scenarios try the rest on the controller. */
function faultArbitrary(resources: readonly string[], hasSessions: boolean): fc.Arbitrary<ServiceStep> {
  const onEach = (call: string, ...faults: Omit<ScriptedFault, 'on'>[]): ScriptedFault[] =>
    resources.flatMap((name) => faults.map((fault) => ({ on: `${name}.${call}`, ...fault })));
  const leaks = onEach('delete', { fault: 'unavailable', times: 'always' }, { fault: 'refused', times: 'always' });
  const losses: ScriptedFault[] = [
    { on: 'host.execute', fault: 'vanished' },
    { on: 'host.create', fault: 'refused' },
  ];
  const breaks: ScriptedFault[] = [
    ...onEach('create', { fault: 'response-lost' }, { fault: 'crash-after' }),
    { on: 'host.execute', fault: 'response-lost' },
    { on: 'host.delete', fault: 'crash-before' },
    { on: 'host.readFile', fault: 'unavailable', times: 'always' },
  ];
  const inSessions: ScriptedFault[] = [
    { on: 'host.exec', fault: 'vanished' },
    { on: 'host.exec', fault: 'crash-after' },
    { on: 'host.exec', fault: 'response-lost', times: 10 },
    { on: 'host.finish', fault: 'response-lost' },
  ];
  const groups = [leaks, losses, breaks, ...(hasSessions ? [inSessions] : [])];
  return fc.oneof(...groups.map((group) => oneOf(...group.map((fault) => ({ do: 'fault', ...fault }) as ServiceStep))));
}

/** A call, and one that follows it up. */
function pairsFor({ submit, cancel, exec, finish }: ServiceUnderTest): [ServiceStep, ServiceStep][][] {
  const onJob = (job: Job, name: 'submit' | 'read' | 'cancel'): [ServiceStep, ServiceStep] => [
    { do: 'submit', job },
    { do: name, job },
  ];
  const afterExec = (...steps: ServiceStep[]) => steps.map((one): [ServiceStep, ServiceStep] => [{ do: 'exec' }, one]);
  const again: ServiceStep = { do: 'exec', again: true };
  return [
    submit && jobNames.flatMap((job) => [onJob(job, 'submit'), onJob(job, 'read')]),
    // Only a slow task lasts long enough to show that a cancel did nothing.
    submit && cancel && [onJob('slow', 'cancel'), ...jobNames.map((job) => onJob(job, 'cancel'))],
    exec && afterExec(again, again, { do: 'exec' }, ...(finish ? [{ do: 'finish' } as const] : [])),
  ].filter((group) => group !== undefined);
}

/**
 * Scripts of the calls that this service takes. Most bugs need a fault just before a call, or a restart between a call
 * and its follow-up, and single steps at random seldom fall so. So a script is made of such passages.
 */
export function scriptArbitrary(
  service: ServiceUnderTest,
  resources: readonly string[],
  maxSteps: number,
): fc.Arbitrary<ServiceStep[]> {
  const pair = fc.oneof(...pairsFor(service).map((group) => fc.constantFrom(...group)));
  const fault = faultArbitrary(resources, service.exec !== undefined);
  const perhaps = (one: fc.Arbitrary<ServiceStep>) => fc.array(one, { maxLength: 1 });
  const passage = fc
    .tuple(perhaps(fault), pair, perhaps(wait), perhaps(restart))
    .map(([before, [call, followUp], pause, down]) => [...before, call, ...pause, ...down, followUp]);
  const anyCall = pair.map(([, followUp]) => followUp);
  const single = fc.tuple(fc.oneof(wait, wait, anyCall, anyCall, restart, fault, outage, oneOf({ do: 'heal' })));
  return fc
    .array(fc.oneof(single, passage), { minLength: 1, maxLength: Math.ceil(maxSteps / 3), size: 'max' })
    .map((passages) => passages.flat().slice(0, maxSteps));
}
