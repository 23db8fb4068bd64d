import { stripVTControlCharacters } from 'node:util';

/** How much of a task's output a page holds. */
export const outputEnd = { bytes: 8192, lines: 60 } as const;

/** The last lines of an output, as a terminal would leave them, without colours. */
export function lastLines(output: Uint8Array): { readonly lines: string[]; readonly isCut: boolean } {
  const isLong = output.length > outputEnd.bytes;
  const text = new TextDecoder().decode(output.subarray(-outputEnd.bytes));
  // The cut may have fallen inside a character.
  const lines = stripVTControlCharacters(isLong ? text.replace(/^\uFFFD+/, '…') : text)
    .trimEnd()
    .split('\n')
    // A progress bar draws its line again after each carriage return.
    .map((line) => (line.split('\r').findLast(Boolean) ?? '').replaceAll('\t', '    '));
  return { lines: lines.slice(-outputEnd.lines), isCut: isLong || lines.length > outputEnd.lines };
}
