import { createHash } from 'node:crypto';

/** Hands `source` to `write` a chunk at a time, and hashes it on the way. */
export async function measure(
  source: AsyncIterable<Uint8Array>,
  write: (chunk: Uint8Array) => Promise<void>,
): Promise<{ sha256: string; bytes: number }> {
  const hash = createHash('sha256');
  let bytes = 0;
  for await (const chunk of source) {
    hash.update(chunk);
    bytes += chunk.length;
    await write(chunk);
  }
  return { sha256: hash.digest('hex'), bytes };
}
