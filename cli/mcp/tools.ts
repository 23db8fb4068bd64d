import { createRequire } from 'node:module';
import { join } from 'node:path';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import * as z from 'zod';
import type { LoggedRequest } from '../../events/request.js';
import { duration, size } from '../text/words.js';
import { commandReply, fileReply, listingReply, recordReply } from './replies.js';
import type { McpFlags, ServedSessions } from './sessions.js';

/** How often a client that asked for progress hears that a command still runs, so that it does not give up. */
const progressEveryMs = 5000;

const session = z.string().describe('The id that "open" gave');
const path = z.string().describe('Relative to the workspace, or absolute and inside it');

function reply(...texts: string[]): CallToolResult {
  return { content: texts.map((text) => ({ type: 'text', text })) };
}

function termsOf({ deadlineMs, session, artifacts }: LoggedRequest): string {
  const idle = session?.idleMs ? `, or after ${duration(session.idleMs)} with no call` : '';
  const paths = artifacts.map((artifact) => artifact.path).join(', ');
  return `A session ends ${duration(deadlineMs)} after it opens${idle}.${paths && ` These files are saved from it: ${paths}`}`;
}

/** The tools. Each refuses an argument that it does not know, and the SDK gives the model whatever one throws. */
export function serverOf(sessions: ServedSessions, flags: McpFlags): McpServer {
  const { timeout: maxTimeoutMs = 600_000, maxReplyBytes = 16_384, out } = flags;
  const server = new McpServer({ name: 'closeout', version: createRequire(import.meta.url)('#package').version });

  server.registerTool(
    'open',
    {
      description: `Opens a new sandbox session, and gives its id. Call "finish" when the work is done. ${termsOf(sessions.request)}`,
      inputSchema: z.strictObject({}),
      annotations: { destructiveHint: false },
    },
    async (_none, { signal }) => {
      const { runId, root } = await sessions.open(signal);
      return reply(`session: ${runId}\nworkspace: ${root}`);
    },
  );
  server.registerTool(
    'run',
    {
      description:
        `Runs a command with "sh -c" in a session, and gives its exit code and the last ${size(maxReplyBytes)} of each ` +
        'stream. Files stay from one command to the next; the current folder and variables do not. There is no ' +
        'terminal. Start a server in the background, with its output sent to a file.',
      inputSchema: z.strictObject({
        session,
        command: z.string().min(1),
        cwd: path.optional(),
        stdin: z.string().optional(),
        timeoutSeconds: z
          .number()
          .positive()
          .optional()
          .describe(`${maxTimeoutMs / 1000} by default, and at most`),
        commandId: z
          .string()
          .optional()
          .describe(
            'Makes a retry safe: the same id again runs nothing, and gives the first result. Never reuse one otherwise',
          ),
      }),
    },
    async ({ session, command, cwd, stdin, timeoutSeconds = Infinity, commandId: id }, extra) => {
      const sandbox = await sessions.attach(session);
      const timeoutMs = Math.min(Math.ceil(timeoutSeconds * 1000), maxTimeoutMs);
      const progressToken = extra._meta?.progressToken;
      let progress = 0;
      const timer = setInterval(() => {
        if (progressToken === undefined) return;
        const params = { progressToken, progress: ++progress };
        extra.sendNotification({ method: 'notifications/progress', params }).catch(() => {});
      }, progressEveryMs);
      const result = await sandbox
        .exec(['sh', '-c', command], { id, cwd, stdin, timeoutMs, signal: extra.signal })
        .finally(() => clearInterval(timer));
      return reply(commandReply(result, timeoutMs, maxReplyBytes));
    },
  );
  server.registerTool(
    'read',
    {
      description: `Reads a file of a session, ${size(maxReplyBytes)} at a time. One that is not text comes as base64.`,
      inputSchema: z.strictObject({ session, path, offset: z.int().min(0).default(0).describe('In bytes') }),
      annotations: { readOnlyHint: true },
    },
    async ({ session, path, offset }) =>
      reply(...fileReply(await (await sessions.attach(session)).readFile(path), offset, maxReplyBytes)),
  );
  server.registerTool(
    'write',
    {
      description: 'Creates or replaces a file in a session, with its folders.',
      inputSchema: z.strictObject({
        session,
        path,
        content: z.string(),
        encoding: z.enum(['utf8', 'base64']).default('utf8'),
      }),
      annotations: { idempotentHint: true },
    },
    async ({ session, path, content, encoding }) => {
      // Node skips whatever is not base64, which would write a damaged file.
      if (encoding === 'base64' && !z.base64().safeParse(content.replace(/\s/g, '')).success) {
        throw new Error('The content is not base64.');
      }
      const bytes = Buffer.from(content, encoding);
      await (await sessions.attach(session)).writeFile(path, bytes);
      return reply(`Wrote ${bytes.length} bytes.`);
    },
  );
  server.registerTool(
    'list',
    {
      description: "Lists a session's files, with their sizes.",
      inputSchema: z.strictObject({
        session,
        pattern: z.string().default('.').describe('A folder, or a glob such as src/**/*.ts. By default, every file'),
      }),
      annotations: { readOnlyHint: true },
    },
    async ({ session, pattern }) =>
      reply(listingReply(await (await sessions.attach(session)).listFiles(pattern), maxReplyBytes)),
  );
  server.registerTool(
    'finish',
    {
      description: 'Ends a session, saves its artifacts, and removes the sandbox with all its other files.',
      inputSchema: z.strictObject({
        session,
        exitCode: z.int().min(0).max(255).default(0).describe('0 if the work succeeded'),
        summary: z.string().optional().describe("A few words for the session's record"),
      }),
      annotations: { idempotentHint: true },
    },
    async ({ session, exitCode, summary }) => {
      const sandbox = await sessions.attach(session);
      return reply(recordReply(await sandbox.finish({ exitCode, result: summary, out: out && join(out, session) })));
    },
  );
  return server;
}
