import { once } from 'node:events';
import { Writable } from 'node:stream';
import { messageOf } from '../../util/message-of.js';
import { type CliContext, inContext } from '../context.js';
import { withPeers } from '../failures.js';
import { type McpFlags, servedSessions } from '../mcp/sessions.js';
import { aborted, catchInterrupts } from '../signals.js';
import { stdout, warn } from '../streams.js';

async function serve(context: CliContext, flags: McpFlags): Promise<number> {
  const sessions = await servedSessions(context, flags);
  const [{ serverOf }, { StdioServerTransport }] = await withPeers(
    ['@modelcontextprotocol/sdk'],
    Promise.all([import('../mcp/tools.js'), import('@modelcontextprotocol/sdk/server/stdio.js')]),
  );
  const server = serverOf(sessions, flags);
  server.server.onerror = (error) => warn(messageOf(error));
  // The transport closes by itself only after a message that is too long.
  const broken = new Promise<number>((resolve) => {
    server.server.onclose = () => resolve(1);
  });
  const output = new Writable({ write: (bytes, _encoding, done) => void stdout.write(bytes).then(() => done()) });
  await server.connect(new StdioServerTransport(process.stdin, output));
  if (process.stdin.isTTY) warn('serving MCP on standard input and output. An MCP client should start this command');
  // The server is not closed, since that would end the commands under way. They stay for the next one, with the sessions.
  const left = Promise.race([once(process.stdin, 'end'), aborted(catchInterrupts().signal)]);
  return Promise.race([broken, left.then(() => 0)]);
}

export function mcp(flags: McpFlags): Promise<number> {
  return inContext(flags, (context) => serve(context, flags));
}
