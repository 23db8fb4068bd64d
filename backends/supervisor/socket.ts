// One connection carries one order and its answer. An order may hold secrets, so it is never a file.

import { hash, randomUUID } from 'node:crypto';
import { closeSync, constants, openSync, rmSync, symlinkSync, unlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { messageOf } from '../../util/message-of.js';
import type { Answer, Order } from './messages.js';
import { readToEnd } from './read-to-end.js';

const SOCKET = 'socket';

/**
 * A read-only mount does not protect a socket. So a sender shows that it may write in the control folder, by an empty
 * file that is named for the very text of its order.
 */
function ticketOf(controlDir: string, text: string): string {
  return join(controlDir, `order-${hash('sha256', text).slice(0, 32)}`);
}

export function listen(controlDir: string, obey: (order: Order) => Promise<Answer>): void {
  async function answerTo(socket: Socket): Promise<Answer> {
    const text = await readToEnd(socket);
    unlinkSync(ticketOf(controlDir, text));
    return obey(JSON.parse(text));
  }
  const server = createServer({ allowHalfOpen: true }, async (socket) => {
    socket.end(JSON.stringify(await answerTo(socket).catch((error: unknown) => ({ error: messageOf(error) }))));
  });
  // A socket's path has only about 100 bytes, so it is given from inside its folder.
  process.chdir(controlDir);
  server.listen(SOCKET);
  process.chdir('/');
}

/** Gives no answer if nothing listens, or the supervisor went before it had answered. */
export async function send(controlDir: string, order: Order, signal: AbortSignal): Promise<Answer | undefined> {
  signal.throwIfAborted();
  const text = JSON.stringify({ ...order, nonce: randomUUID() });
  const ticket = ticketOf(controlDir, text);
  writeFileSync(ticket, '', { flag: 'wx' });
  try {
    const socket = withShortPath(controlDir, (dir) => connect(join(dir, SOCKET))).end(text);
    const abort = (): void => void socket.destroy();
    signal.addEventListener('abort', abort);
    const answer = await readToEnd(socket);
    signal.removeEventListener('abort', abort);
    socket.destroy();
    signal.throwIfAborted();
    return answer === '' ? undefined : JSON.parse(answer);
  } finally {
    rmSync(ticket, { force: true });
  }
}

/** Lends a folder a short name. A connection to a Unix socket is made before `connect` returns. */
function withShortPath(dir: string, use: (path: string) => Socket): Socket {
  if (process.platform === 'linux') {
    const fd = openSync(dir, constants.O_RDONLY | constants.O_DIRECTORY);
    try {
      return use(`/proc/self/fd/${fd}`);
    } finally {
      closeSync(fd);
    }
  }
  const link = `/tmp/closeout-${randomUUID()}`;
  symlinkSync(dir, link);
  try {
    return use(link);
  } finally {
    unlinkSync(link);
  }
}
