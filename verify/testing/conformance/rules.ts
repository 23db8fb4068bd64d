import { isDeepStrictEqual } from 'node:util';
import { refuseUnknown } from '../../../events/errors.js';
import { messageOf } from '../../../util/message-of.js';

/** What the suite found for one rule. */
export interface RuleResult {
  readonly rule: string;
  /** What the rule asks of an adapter. */
  readonly promise: string;
  readonly status: 'passed' | 'broken' | 'not-checked' | 'not-applicable';
  /** What was seen, if it is broken. What would check it, if it was not checked. */
  readonly detail: string | null;
}

/** The result of a conformance check. */
export interface Conformance {
  /** No rule is broken. Some may not have been checked. */
  readonly ok: boolean;
  readonly rules: readonly RuleResult[];
  /** Every rule on a line, broken ones first. */
  readonly summary: string;
  /** Throws the summary if a rule is broken or, with `complete`, if one was not checked. */
  assert(options?: { readonly complete?: boolean }): void;
}

export interface Rule {
  readonly rule: string;
  readonly promise: string;
  /** Throws what it saw if the rule is broken. */
  check(): Promise<void>;
}

class NotChecked extends Error {}

/** The rule is about something that the adapter does not claim to have. */
export class NotApplicable extends Error {}

/** Ends a rule as not checked unless the user gave this option. */
export function needs<T>(value: T | undefined, option: string): T {
  if (value === undefined) throw new NotChecked(`pass the option "${option}"`);
  return value;
}

export function demand(holds: unknown, saw: string): asserts holds {
  if (!holds) throw new Error(saw);
}

export function demandEqual(subject: string, found: unknown, wanted: unknown): void {
  demand(isDeepStrictEqual(found, wanted), `${subject} gave ${show(found)}, not ${show(wanted)}`);
}

export function show(value: unknown): string {
  return JSON.stringify(value) ?? 'undefined';
}

/** Lets several rules share one costly setup. If it fails, each of them says why. */
export function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => (made ??= make());
}

/** Checks one rule at a time, since a disruption affects every call. */
export async function checkRules(rules: readonly Rule[]): Promise<Conformance> {
  const results: RuleResult[] = [];
  for (const { rule, promise, check } of rules) {
    try {
      await check();
      results.push({ rule, promise, status: 'passed', detail: null });
    } catch (error) {
      const status =
        error instanceof NotChecked ? 'not-checked' : error instanceof NotApplicable ? 'not-applicable' : 'broken';
      results.push({ rule, promise, status, detail: messageOf(error) });
    }
  }
  return conformanceOf(results);
}

function conformanceOf(rules: readonly RuleResult[]): Conformance {
  const broken = rules.filter(({ status }) => status === 'broken');
  const unchecked = rules.filter(({ status }) => status === 'not-checked');
  const passed = rules.filter(({ status }) => status === 'passed');
  const summary = [
    `${broken.length} broken, ${unchecked.length} not checked, ${passed.length} passed`,
    ...broken.map(({ rule, promise, detail }) => `  ✗ ${rule}: ${promise}\n      saw: ${detail}`),
    ...unchecked.map(({ rule, detail }) => `  - ${rule}: not checked; ${detail}`),
    ...rules
      .filter(({ status }) => status === 'not-applicable')
      .map(({ rule, detail }) => `  - ${rule}: does not apply; ${detail}`),
    ...passed.map(({ rule }) => `  ✓ ${rule}`),
  ].join('\n');
  return {
    ok: broken.length === 0,
    rules,
    summary,
    assert(options = {}): void {
      refuseUnknown('assert', options, ['complete']);
      if (broken.length > 0 || (options.complete && unchecked.length > 0)) throw new Error(`Conformance: ${summary}`);
    },
  };
}
