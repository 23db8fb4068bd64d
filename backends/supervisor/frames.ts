// The task's own output is one spool for both streams, which keeps their order. A frame is one byte for the index of
// its stream, four for its length, and then the output.

import type { OutputChunk } from '../host.js';
import { STREAMS, type Stream } from '../protocol/folder.js';
import type { Spool } from './spool.js';

const HEADER_BYTES = 5;
/** Less than a page, so that every page holds a whole frame. */
const MAX_FRAME_BYTES = 2 ** 18;

export function writeFrames(spool: Spool, stream: Stream, bytes: Uint8Array): void {
  for (let at = 0; at < bytes.length; at += MAX_FRAME_BYTES) {
    const body = bytes.subarray(at, at + MAX_FRAME_BYTES);
    const header = Buffer.alloc(HEADER_BYTES, STREAMS.indexOf(stream));
    header.writeUInt32BE(body.length, 1);
    spool.write(header, body);
  }
}

/** Takes the whole frames. Neighbours of one stream are joined in place, over the headers between them. */
export function parseFrames(bytes: Uint8Array): { chunks: OutputChunk[]; length: number } {
  const data = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const runs: { stream: Stream; start: number; end: number }[] = [];
  let length = 0;
  while (length + HEADER_BYTES <= data.length) {
    const stream = STREAMS[data.readUInt8(length)];
    const start = length + HEADER_BYTES;
    const end = start + data.readUInt32BE(length + 1);
    if (stream === undefined || end > data.length) break;
    const last = runs.at(-1);
    if (last?.stream === stream) last.end += data.copy(data, last.end, start, end);
    else runs.push({ stream, start, end });
    length = end;
  }
  return { chunks: runs.map(({ stream, start, end }) => ({ stream, bytes: data.subarray(start, end) })), length };
}
