import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Server } from 'node:net';

const LISTEN = `const server = require('node:net').createServer();
server.listen(0, '127.0.0.1', () => process.send('', server, () => process.exit()));`;

/** A port on the loopback of an engine that has a network namespace of its own. */
export async function listenBeside(pid: number): Promise<Server> {
  const args = ['--net', '--target', String(pid), process.execPath, '-e', LISTEN];
  const [, server] = await once(spawn('nsenter', args, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] }), 'message');
  return server as Server;
}
