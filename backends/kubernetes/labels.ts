import { createHash } from 'node:crypto';
import type { Labels } from '../../events/resource.js';

type Strings = Record<string, string>;

const NAMES = ['owner', 'run', 'expiry'] as const;

function keyOf(name: string): string {
  return `closeout/${name}`;
}

/** Kubernetes wants a letter or digit at both ends. Any other value goes by its hash, and an annotation holds it. */
function valueFor(value: string): string {
  const fits = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/.test(value);
  return fits ? value : `sha256-${createHash('sha256').update(value).digest('hex').slice(0, 48)}`;
}

export function marksFor(labels: Partial<Labels>): { labels: Strings; annotations: Strings } {
  const marks = { labels: {} as Strings, annotations: {} as Strings };
  for (const name of NAMES) {
    const value = labels[name];
    if (value === undefined) continue;
    marks.labels[keyOf(name)] = valueFor(value);
    if (valueFor(value) !== value) marks.annotations[keyOf(name)] = value;
  }
  return marks;
}

export function selectorFor(labels: Partial<Labels>): string {
  return Object.entries(marksFor(labels).labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}

export function labelsOf(metadata: { labels?: Strings; annotations?: Strings }): Partial<Labels> {
  const labels: Strings = {};
  for (const name of NAMES) {
    const label = metadata.labels?.[keyOf(name)];
    const exact = metadata.annotations?.[keyOf(name)];
    // The annotation counts only while it matches the label, so that someone who relabels an object always takes it out
    // of closeout's hands.
    if (label !== undefined) labels[name] = exact !== undefined && valueFor(exact) === label ? exact : label;
  }
  return labels;
}
