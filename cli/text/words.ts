import bytes from 'bytes';
import picocolors from 'picocolors';
import prettyMs from 'pretty-ms';
import { type Sink, stdout } from '../streams.js';

export type Colors = ReturnType<typeof picocolors.createColors>;

/** The colours for a stream. picocolors' own detection is not used: under CI it colours pipes, which scripts read. */
export function colorsOf(sink: Sink = stdout): Colors {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const wanted = FORCE_COLOR ? FORCE_COLOR !== '0' : sink.stream.isTTY === true && TERM !== 'dumb';
  return picocolors.createColors(wanted && !NO_COLOR);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function size(byteCount: number): string {
  return (bytes.format(byteCount, { unitSeparator: ' ', decimalPlaces: 1 }) ?? '').replace('KB', 'kB');
}

export function duration(ms: number): string {
  return prettyMs(ms, { unitCount: 2 })
    .replace(/(\d)([a-z])/g, '$1 $2')
    .replace(/ m\b/, ' min');
}

/** Formats millionths as an exact amount, with at least two decimals. */
export function money(micros: number): string {
  const digits = String(micros).padStart(7, '0');
  return `${digits.slice(0, -6)}.${digits.slice(-6).replace(/0{1,4}$/, '')}`;
}

/** Formats a time in the local zone, without the date if that is today's. */
export function time(at: string): string {
  const date = new Date(at);
  // Intl takes longer to start than the rest of a record takes to print.
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString();
  return date.toDateString() === new Date().toDateString() ? local.slice(11, 19) : local.slice(0, 19).replace('T', ' ');
}

/** The first few items, and how many more there are. */
export function some(items: readonly string[], most = 3): string {
  const more = items.length > most ? ` and ${items.length - most} more` : '';
  return items.slice(0, most).join(', ') + more;
}

export function shortened(text: string, most = 300): string {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** Lines whose columns line up. The last cell of a row takes what room it needs. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [at, cell] of row.slice(0, -1).entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  }
  const padded = (row: readonly string[]): string[] => row.map((cell, at) => cell.padEnd(widths[at] ?? 0));
  return rows.map((row) => padded(row).join('  ').trimEnd());
}
