import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { framesOf, NoteSplitter } from '../../backends/docker/frames.js';

function cut(bytes: Buffer, sizes: number[]): Buffer[] {
  const pieces: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += pieces.at(-1)?.length ?? 0) {
    pieces.push(bytes.subarray(at, at + (sizes[pieces.length % sizes.length] ?? 1)));
  }
  return pieces;
}

function frame(bytes: Buffer): Buffer {
  const header = Buffer.from([1, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUInt32BE(bytes.length, 4);
  return Buffer.concat([header, bytes]);
}

test('output and notes come apart in the same way, however the frames and the connection cut them', async () => {
  const text = fc.constantFrom('a', '\n', 'é', '\0', '\x1e', '\x1eclose').map((output) => ({ output, note: null }));
  const note = fc.constantFrom('ready 0 0', 'lost').map((note) => ({ output: '', note }));
  const sizes = fc.array(fc.integer({ min: 1, max: 20 }), { minLength: 1 });
  const property = fc.asyncProperty(fc.array(fc.oneof(text, note)), sizes, sizes, async (parts, frames, packets) => {
    const written = Buffer.from(parts.map(({ output, note }) => (note ? `\x1ecloseout ${note}\n` : output)).join(''));
    const splitter = new NoteSplitter();
    const seen = [];
    for await (const chunk of framesOf(Readable.from(cut(Buffer.concat(cut(written, frames).map(frame)), packets)))) {
      seen.push(...splitter.push(chunk));
    }
    seen.push(...splitter.end());
    const output = Buffer.concat(seen.flatMap((part) => ('bytes' in part ? [part.bytes] : []))).toString();
    expect(output).toBe(parts.map((part) => part.output).join(''));
    expect(seen.flatMap((part) => ('note' in part ? [part.note] : []))).toEqual(
      parts.flatMap(({ note }) => note ?? []),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
