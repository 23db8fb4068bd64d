import { policy } from '../events/policy.js';
import type { Plan, PlannedResource } from '../events/request.js';
import { shellQuote } from '../util/shell-quote.js';
import type { CleanupFacts, ResourceFacts } from './cleanup.js';
import type { NextStep } from './record.js';

const flags = {
  cleanup: (run: string): string => run,
  'resolve-attempt': (run: string): string => `--resolve-attempt ${run}`,
  'abandon-artifacts': (run: string): string => `--abandon-artifacts ${run}`,
  'write-off': (run: string): string => `--write-off ${run} --reason "…"`,
};

const unprintable = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** A flag and its value, after a space, as any POSIX shell reads it back. It holds no control character. */
export function flagText(name: string, value: string): string {
  if (/^[\w./:@-]+$/.test(value)) return ` --${name} ${value}`;
  if (!value.match(unprintable)) return ` --${name} ${shellQuote(value)}`;
  const octal = (byte: number): string => `\\${byte.toString(8).padStart(3, '0')}`;
  const format = value
    .replace(/[\\%]/g, '$&$&')
    .replace(unprintable, (character) => Array.from(new TextEncoder().encode(character), octal).join(''));
  // Not every shell has $'…', and dash, which is the `sh` of Debian, has not.
  return ` --${name} "$(printf ${shellQuote(format)})"`;
}

/** What a command needs in order to find the run's backend. */
export function configFlag({ config }: Plan): string {
  return config ? flagText('config', config) : '';
}

type Advice = readonly [NextStep['do'], why: string, notBeforeAt: number];

function adviceFor(plan: Plan, planned: PlannedResource, facts: ResourceFacts): Advice[] {
  const { record, createUnanswered, retryAfterAt } = facts;
  if (record.foreign) {
    return [
      ['cleanup', 'look again, in case it is ours again or gone', retryAfterAt],
      ['write-off', 'it is no longer ours, so closeout will not touch it', 0],
    ];
  }
  if (record.id !== null || !createUnanswered) return [['cleanup', 'try again', retryAfterAt]];

  const search: Advice = ['cleanup', 'search again, in case the create has landed', retryAfterAt];
  const lastSentAt = Date.parse(record.attempts.at(-1)?.at ?? '') + (record.instance === null ? 0 : policy.identifyMs);
  const landsByAt =
    planned.createWindowMs === null
      ? plan.expiresAt + policy.resolveGraceMs
      : lastSentAt + planned.createWindowMs + planned.readLagMs;
  return [search, ['resolve-attempt', 'retire the create once it cannot land', Math.max(landsByAt, retryAfterAt)]];
}

/** What an operator can run for each resting region. */
export function nextSteps(plan: Plan, resources: CleanupFacts, held: boolean, updatedAt: string): NextStep[] {
  const steps: NextStep[] = [];
  const add = (region: string, advice: readonly Advice[]): void => {
    for (const [action, why, notBeforeAt] of advice) {
      const notBefore = notBeforeAt > Date.parse(updatedAt) ? new Date(notBeforeAt).toISOString() : null;
      steps.push({
        region,
        do: action,
        command: `closeout cleanup ${flags[action](plan.labels.run)}${configFlag(plan)}`,
        notBefore,
        why,
      });
    }
  };

  if (held) {
    add('artifacts', [
      ['cleanup', 'try to save the artifacts again', resources.host?.retryAfterAt ?? 0],
      ['abandon-artifacts', 'give up the unsaved artifacts and delete the host', 0],
    ]);
  }
  for (const planned of plan.inventory) {
    const facts = resources[planned.resource];
    if (facts?.record.resting) add(planned.resource, adviceFor(plan, planned, facts));
  }
  return steps;
}
