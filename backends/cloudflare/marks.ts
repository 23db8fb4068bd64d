import type { Intent } from '../provider.js';
import type { Deployment } from './api.js';

/** What a deployment's message says of the run that made it. */
export interface Mark {
  /** `staged` is a change that its run has yet to undo. */
  readonly step: 'staged' | 'restored';
  readonly run: string;
  readonly ours: boolean;
}

export function markFor(step: Mark['step'], { name, labels }: Intent): string {
  return `closeout ${step} run=${labels.run} owner=${labels.owner} name=${name}`;
}

/** Null for a deployment that no run made. */
export function markOf(deployment: Deployment, intent: Intent): Mark | null {
  const [, step, run = ''] = /^closeout (staged|restored) run=([\w.-]+) owner=/.exec(deployment.message) ?? [];
  if (step !== 'staged' && step !== 'restored') return null;
  return { step, run, ours: deployment.message === markFor(step, intent) };
}
