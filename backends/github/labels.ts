import type { Labels } from '../../events/resource.js';

const KEYS = ['owner', 'run', 'expiry'] as const;

/** The runner labels that carry ownership. */
export const RESERVED_LABEL = /^closeout-(owner|run|expiry)-/i;

/** GitHub ignores case in runner labels, so `A` is written `_a`, and `_` is doubled. */
export function toRunnerLabels(labels: Labels): string[] {
  return KEYS.map((key) => `closeout-${key}-${labels[key].replace(/[A-Z_]/g, '_$&').toLowerCase()}`);
}

export function fromRunnerLabels(names: readonly string[]): Partial<Labels> {
  const labels: { -readonly [Key in keyof Labels]?: string } = {};
  for (const key of KEYS) {
    const prefix = `closeout-${key}-`;
    const [label, second] = names.map((name) => name.toLowerCase()).filter((name) => name.startsWith(prefix));
    // A runner that someone gave a second owner is no longer ours alone.
    if (label === undefined || second !== undefined) continue;
    labels[key] = label.slice(prefix.length).replace(/_([a-z_])/g, (_, letter: string) => letter.toUpperCase());
  }
  return labels;
}

/** A deploy key has no labels, so its title holds them. */
export function toKeyTitle(name: string, { owner, run, expiry }: Labels): string {
  return `${name} (closeout owner=${owner} run=${run} expiry=${expiry})`;
}

export function fromKeyTitle(title: string): { readonly name: string; readonly labels: Partial<Labels> } {
  const [, name, owner, run, expiry] = /^(\S+) \(closeout owner=(\S*) run=(\S*) expiry=(\S*)\)$/.exec(title) ?? [];
  return name === undefined ? { name: title, labels: {} } : { name, labels: { owner, run, expiry } };
}
