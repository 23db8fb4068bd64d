import type { Labels } from '../../events/resource.js';

type EngineLabels = Readonly<Record<string, string>>;

/**
 * The label that holds a random key, which signs an interactive task's exit code. The engine shows it to its clients,
 * but nothing inside the container can see it.
 */
export const SIGNING_KEY_LABEL = 'closeout.seal';

/** The memory limit that was asked for, in bytes. An engine that cannot set one makes the container without it. */
export const MEMORY_LABEL = 'closeout.memory';
/** Marks a container whose supervisor leaves an exit mark. Those of release 0.1.0 leave none. */
export const MARKS_EXIT_LABEL = 'closeout.marks-exit';

export function toEngineLabels(labels: Partial<Labels>): EngineLabels {
  const known = Object.entries(labels).filter(([, value]) => value !== undefined);
  return Object.fromEntries(known.map(([name, value]) => [`closeout.${name}`, value]));
}

export function fromEngineLabels(labels: EngineLabels | null | undefined): Partial<Labels> {
  const pairs = ['owner', 'run', 'expiry'].map((name) => [name, labels?.[`closeout.${name}`]]);
  return Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
}
