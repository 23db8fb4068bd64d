import type { Socket } from 'node:net';

/** All that a socket gives before it ends or breaks. Unlike `stream/consumers`, it leaves the socket open for an answer. */
export function readToEnd(socket: Socket): Promise<string> {
  const pieces: Buffer[] = [];
  socket.on('data', (piece: Buffer) => pieces.push(piece));
  return new Promise<void>((resolve) => {
    for (const event of ['end', 'error', 'close']) socket.on(event, () => resolve());
  }).then(() => Buffer.concat(pieces).toString());
}
