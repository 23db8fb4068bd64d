const MASK = Buffer.from('***');
const NOTHING = Buffer.alloc(0);
/** A shorter line of a multi-line value, such as a lone brace, is too common to hide on its own. */
const MIN_LINE_LENGTH = 16;

/** Hides known values in one stream of bytes. What comes out does not depend on how the stream was cut. */
export interface Masker {
  /** Gives what is safe to pass on. It holds back only a tail that begins some value. */
  push(bytes: Uint8Array): Uint8Array;
  /** Gives what was held back. */
  end(): Uint8Array;
}

/** Replaces each value by `***`. Values that overlap become one `***`, so that no part of either shows. */
export function createMasker(secrets: readonly string[]): Masker {
  const values = [...new Set(secrets.flatMap(spellings))].filter(Boolean).map((text) => Buffer.from(text));
  if (values.length === 0) return { push: (bytes) => bytes, end: () => NOTHING };
  let held: Buffer = NOTHING;
  // The start of `held` can belong to a value whose mask has already gone out.
  let maskedBytes = 0;

  function release(data: Buffer, upTo: number): Uint8Array {
    const parts: Buffer[] = [];
    let position = maskedBytes;
    for (const [start, end] of occurrences(data, values)) {
      if (start >= upTo) break;
      if (start >= position) parts.push(data.subarray(position, start), MASK);
      position = Math.max(position, end);
    }
    const rest = data.subarray(position, upTo);
    held = Buffer.from(data.subarray(upTo));
    maskedBytes = Math.max(0, position - upTo);
    return parts.length === 0 ? rest : Buffer.concat([...parts, rest]);
  }

  return {
    push(bytes) {
      const data = Buffer.concat([held, bytes]);
      return release(data, Math.min(...values.map((value) => partialStart(data, value))));
    },
    end: () => release(held, held.length),
  };
}

/** The text with each value replaced by `***`. */
export function maskText(text: string, secrets: readonly string[]): string {
  const masker = createMasker(secrets);
  return Buffer.concat([masker.push(Buffer.from(text)), masker.end()]).toString();
}

/**
 * The forms in which a secret can show in output. A shell drops a value's last newline, and loggers indent or prefix
 * its lines.
 */
function spellings(secret: string): string[] {
  const lines = secret.split('\n').map((line) => line.trim());
  return [secret, secret.replace(/\r?\n$/, ''), ...lines.filter((line) => line.length >= MIN_LINE_LENGTH)];
}

function occurrences(data: Buffer, values: readonly Buffer[]): [start: number, end: number][] {
  const found: [number, number][] = [];
  for (const value of values) {
    for (let at = data.indexOf(value); at !== -1; at = data.indexOf(value, at + 1)) found.push([at, at + value.length]);
  }
  return found.sort((a, b) => a[0] - b[0]);
}

/** Where the longest tail that could still grow into the value starts, or the end of the data. */
function partialStart(data: Buffer, value: Buffer): number {
  for (let at = Math.max(0, data.length - value.length + 1); at < data.length; at++) {
    if (data[at] === value[0] && data.compare(value, 0, data.length - at, at) === 0) return at;
  }
  return data.length;
}
