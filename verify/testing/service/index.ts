import fc from 'fast-check';
import { checkWhole } from '../../../controller/runtime/options.js';
import { badRequest, refuseUnknown } from '../../../events/errors.js';
import { providersOf } from '../../../fake-backend/backend.js';
import type { Violation } from '../../monitor.js';
import { checkScenario, type Scenario } from '../../scenario.js';
import { type ServiceContext, type ServiceUnderTest, serviceRules } from './contract.js';
import { Play } from './play.js';
import { checkScript, type ServiceStep, scriptArbitrary, scriptText } from './script.js';

/** How to check a service. */
export interface ServiceCheckOptions {
  /** Plays only this script, such as one that a failure was shrunk to. */
  readonly script?: readonly ServiceStep[];
  /** By default, a new one each time. */
  readonly seed?: number;
  /** How many scripts to generate. Default 100. */
  readonly scripts?: number;
  /** Default 20. */
  readonly maxSteps?: number;
  /** As in a scenario file. By default, a key and a host. */
  readonly providers?: Scenario['providers'];
  /** The names of rules that the service is not meant to keep. */
  readonly ignore?: readonly string[];
}

/** What the check of a service found. */
export interface ServiceCheck {
  readonly ok: boolean;
  /** Null if a script was given. */
  readonly seed: number | null;
  /** The rule that the service broke, and the shortest script that was found to make it do so. */
  readonly failure: (Violation & { readonly script: readonly ServiceStep[] }) | null;
  /** All of this as text, with the script ready to paste. */
  readonly report: string;
}

const methodOf: Partial<Record<ServiceStep['do'], keyof ServiceUnderTest>> = {
  submit: 'submit',
  read: 'read',
  cancel: 'cancel',
  exec: 'exec',
  finish: 'finish',
};

function checkMethods(service: ServiceUnderTest | undefined, script: readonly ServiceStep[]): void {
  const has = (name: keyof ServiceUnderTest): boolean => typeof service?.[name] === 'function';
  if (has('submit') !== has('read') || !(has('submit') || has('exec')))
    throw badRequest('The service must have both submit and read, or exec, or all three.');
  const missing = script.map((step) => methodOf[step.do]).find((name) => name && !has(name));
  if (missing) throw badRequest(`The script calls ${missing}, which the service does not have.`);
}

function resultOf(failure: ServiceCheck['failure'], seed: number | null, played: number): ServiceCheck {
  const scripts = seed === null ? 'the script' : `${played} script${played === 1 ? '' : 's'} from seed ${seed}`;
  const report = failure
    ? `${failure.invariant}: ${failure.message}\nFound in ${scripts}. To replay it, pass this option:\n\nscript: ${scriptText(failure.script)}`
    : `The service kept every rule in ${scripts}.`;
  return { ok: failure === null, seed, failure, report };
}

/** fast-check leaves some steps in that only became needless as others went. */
async function withoutNeedlessSteps(
  found: NonNullable<ServiceCheck['failure']>,
  play: (script: readonly ServiceStep[]) => Promise<ServiceCheck['failure']>,
): Promise<ServiceCheck['failure']> {
  for (const index of found.script.keys()) {
    const shorter = await play(found.script.toSpliced(index, 1));
    if (shorter) return withoutNeedlessSteps(shorter, play);
  }
  return found;
}

/**
 * Drives a service through its own interface, with restarts and faults, and compares what it tells its callers with what
 * really happened. `start` is called for each of its processes.
 */
export async function checkService(
  start: (context: ServiceContext) => ServiceUnderTest | Promise<ServiceUnderTest>,
  options: ServiceCheckOptions = {},
): Promise<ServiceCheck> {
  if (typeof start !== 'function') throw badRequest('checkService needs a function that starts the service.');
  refuseUnknown('checkService', options, ['script', 'seed', 'scripts', 'maxSteps', 'providers', 'ignore']);
  const { seed, scripts = 100, maxSteps = 20, providers = { runner: null }, ignore = [] } = options;
  checkWhole('seed', seed, -(2 ** 31));
  checkWhole('scripts', scripts, 1);
  checkWhole('maxSteps', maxSteps, 1);
  const unknown = [ignore].flat().find((name) => !serviceRules.some((rule) => rule === name));
  if (unknown !== undefined) throw badRequest(`There is no rule "${unknown}". There are ${serviceRules.join(', ')}.`);
  const given = options.script === undefined ? undefined : checkScript(options.script);
  const faults = (given ?? []).flatMap((step) => (step.do === 'fault' ? { on: step.on, fault: step.fault } : []));
  checkScenario({ providers, faults });

  const service = await new Play(start, providers, ignore).probe();
  checkMethods(service, given ?? []);
  async function play(script: readonly ServiceStep[]): Promise<ServiceCheck['failure']> {
    const violation = await new Play(start, providers, ignore).run(script);
    return violation ? { ...violation, script } : null;
  }
  if (given) return resultOf(await play(given), null, 1);

  const owned = Object.entries(providersOf(providers)).flatMap(([name, { shared }]) => (shared ? [] : name));
  // The last script to fail is the most shrunk. It is kept, since a service with chance in it may not fail again.
  let found: ServiceCheck['failure'] = null;
  const property = fc.asyncProperty(scriptArbitrary(service, owned, maxSteps), async (script) => {
    const failure = await play(script);
    found = failure ?? found;
    return failure === null;
  });
  const details = await fc.check(property, { numRuns: scripts, unbiased: true, ...(seed !== undefined && { seed }) });
  if (details.failed && found === null) throw details.errorInstance;
  return resultOf(found && (await withoutNeedlessSteps(found, play)), details.seed, details.numRuns);
}
