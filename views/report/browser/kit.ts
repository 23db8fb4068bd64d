import type { Tone } from '../answers.js';
import type { DrawnRegion, Step } from '../steps.js';

// The functions that this folder exports are sent to the page as their source text. So each one uses only its
// arguments and the browser's globals, and these files import nothing but types.

/** A run, with what it shares with the page's other runs looked up. */
export interface Run {
  readonly regions: readonly (DrawnRegion & { readonly tone: Tone })[];
  readonly steps: readonly Step[];
  readonly texts: readonly string[];
}

export interface Kit {
  /** Adds an HTML element. Text is only ever set as text. */
  add(parent: Element, tag: string, className?: string, text?: string): HTMLElement;
  addSvg(parent: Element, tag: string, attributes: Readonly<Record<string, string | number>>): SVGElement;
  /** A state's name with its mark, and the class that colours it. */
  look(region: Run['regions'][number], state: number): { readonly label: string; readonly className: string };
  elapsed(ms: number): string;
}

/** A time since the run was requested, as a stopwatch shows it. */
export function elapsed(ms: number): string {
  const size = Math.abs(ms);
  const sign = ms < 0 ? '−' : '+';
  if (size < 60_000) return `${sign}${(size / 1000).toFixed(2)}s`;
  const [hours, minutes] = [Math.floor(size / 3_600_000), Math.floor(size / 60_000) % 60];
  const seconds = String(Math.floor(size / 1000) % 60).padStart(2, '0');
  return `${sign}${hours > 0 ? `${hours}h ` : ''}${minutes}m ${seconds}s`;
}

export function makeKit(marks: Readonly<Record<Tone, string>>, elapsed: Kit['elapsed']): Kit {
  return {
    elapsed,
    add(parent, tag, className = '', text = '') {
      return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
    },
    addSvg(parent, tag, attributes) {
      const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
      for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
      return parent.appendChild(element);
    },
    look({ states, tone }, state) {
      const { name = '', tag = '' } = states[state] ?? {};
      if (tag === '') return { label: name, className: 'busy' };
      const shown = tag === 'resting' ? 'warn' : tone;
      return { label: `${marks[shown]} ${name}`, className: `${tag} ${shown}` };
    },
  };
}
