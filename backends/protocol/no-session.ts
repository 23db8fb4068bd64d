import { ProviderError } from '../../events/errors.js';
import { TASK_ENDED } from '../sessions.js';

const REFUSALS = {
  'not-started': 'The task has not started.',
  'has-phases': 'The task has phases, and so takes no commands.',
  ended: TASK_ENDED,
} as const;

/** Why a host has no session. A task that was shut out has not started. */
export type Absence = keyof typeof REFUSALS;

export const isAbsence = (word: string): word is Absence => Object.hasOwn(REFUSALS, word);

/** What a verb for a session throws if there is none. `calls.ts` decides what that means for each call. */
export class NoSession extends ProviderError {
  constructor(readonly why: Absence) {
    super('refused', REFUSALS[why], { resourceOnly: true });
  }
}
