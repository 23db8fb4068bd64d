import { marks, type Tone } from '../labels.js';
import type { DrawnRegion, Step } from '../steps.js';

/** A run, with what it shares with the page's other runs looked up. */
export interface Run {
  readonly regions: readonly (DrawnRegion & { readonly tone: Tone })[];
  readonly steps: readonly Step[];
  readonly texts: readonly string[];
}

/** A state's name with its mark, and the class that colours it. */
export function appearanceOf(
  { states, tone }: Run['regions'][number],
  state: number,
): { readonly label: string; readonly className: string } {
  const { name = '', tag = '' } = states[state] ?? {};
  if (tag === '') return { label: name, className: 'busy' };
  const shown = tag === 'resting' ? 'warn' : tone;
  return { label: `${marks[shown]} ${name}`, className: `${tag} ${shown}` };
}
