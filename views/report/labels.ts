// The page's script bundles this file too, so it imports nothing.

/** `open`: not known yet. `warn`: it needs someone, or was closed without proof. */
export type Tone = 'good' | 'bad' | 'warn' | 'open';

/** Each tone has a shape of its own, so that colour is never the only sign. */
export const marks: Readonly<Record<Tone, string>> = { good: '✓', bad: '✗', warn: '!', open: '…' };

/** A time since the run was requested, as a stopwatch shows it. */
export function elapsed(ms: number): string {
  const size = Math.abs(ms);
  const sign = ms < 0 ? '−' : '+';
  if (size < 60_000) return `${sign}${(size / 1000).toFixed(2)}s`;
  const [hours, minutes] = [Math.floor(size / 3_600_000), Math.floor(size / 60_000) % 60];
  const seconds = String(Math.floor(size / 1000) % 60).padStart(2, '0');
  return `${sign}${hours > 0 ? `${hours}h ` : ''}${minutes}m ${seconds}s`;
}
