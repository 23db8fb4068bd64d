import type { Pin } from '../events/report.js';

/** The tools and assets that any of the pins name. */
export function pinned(pins: readonly Pin[]): Record<'tools' | 'assets', string[]> {
  const named = (part: 'tools' | 'assets'): string[] => [
    ...new Set(pins.flatMap((pin) => Object.keys(pin[part] ?? {}))),
  ];
  return { tools: named('tools'), assets: named('assets') };
}

/** The first dotted number in what `NAME --version` has printed, such as `20.20.2` for Node. */
export function versionIn(text: string): string | undefined {
  return /\d+(?:\.\d+)+(?:-[\w.]+)?/.exec(text)?.[0];
}
