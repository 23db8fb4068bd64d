/**
 * Reads the start of a stream into memory. `bytes` is all of it again, and `size` is known if it ended within the limit.
 * `close` ends the source, for a reader that stops early.
 */
export async function readAhead(
  source: AsyncIterable<Uint8Array>,
  limitBytes: number,
): Promise<{ size?: number; bytes: AsyncIterable<Uint8Array>; close(): Promise<unknown> }> {
  const rest = joined([], source);
  const close = (): Promise<unknown> => rest.return(undefined);
  const pieces: Uint8Array[] = [];
  for (let size = 0; size <= limitBytes; ) {
    const step = await rest.next();
    if (step.done) return { size, bytes: joined(pieces), close };
    // The copy lets go of the source's buffer, which it may use again.
    pieces.push(new Uint8Array(step.value));
    size += step.value.length;
  }
  return { bytes: joined(pieces, rest), close };
}

// As a closure, this generator would cost a prototype of its own for each of many thousand files.
async function* joined(pieces: readonly Uint8Array[], rest?: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield* pieces;
  if (rest) yield* rest;
}
