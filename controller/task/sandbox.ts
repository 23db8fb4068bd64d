import { randomUUID } from 'node:crypto';
import { patternProblem } from '../../backends/file-patterns.js';
import type {
  CommandPage,
  CommandSpec,
  ExecResult,
  Host,
  OutputChunk,
  Session,
  SessionCalls,
} from '../../backends/host.js';
import { COMMAND_WAIT_MS, resultOfCommand } from '../../backends/sessions.js';
import type { CallName } from '../../events/command.js';
import { badRequest, CloseoutError, ProviderError } from '../../events/errors.js';
import type { EventData, NewEvent } from '../../events/event.js';
import { limits } from '../../events/limits.js';
import type { FileEntry } from '../../events/report.js';
import { sendingOf } from '../../machines/task/session.js';
import { messageOf } from '../../util/message-of.js';
import { pathProblem, tidyPath } from '../../util/paths.js';
import { ask, checked } from '../calls/answers.js';
import { type Call, timeoutMsOf } from '../calls/call.js';
import { isStream, parseCommand, parseContent } from '../requests/parse-command.js';
import type { CommandResult, ExecOptions, RunningCommand, Sandbox } from '../requests/request.js';
import type { CallingRun } from './driven-run.js';
import { readWhole } from './read-whole.js';

/** How a sandbox reaches its run's log and its host: through the driver of a function, or on its own in a session. */
export interface SandboxPort {
  readonly run: CallingRun;
  readonly host: Host;
  readonly id: string;
  readonly signal: AbortSignal;
  /** What a function's host gave it. Plain commands and writes go through it, since an older host has nothing else. */
  readonly session?: Session;
  /** Commits the event that `make` gives for the number of commands so far. False if the task has ended. */
  log(make: (sentBefore: number) => NewEvent): Promise<boolean>;
  /** The error for a command that comes after the task's end. */
  ended(): Promise<Error>;
  /** Notes a call that logs nothing else, and throws if the task has ended. */
  use(): Promise<void>;
  /** Keeps a session from seeming idle while its caller waits. */
  whileWaiting<Result>(work: Promise<Result>): Promise<Result>;
  /** Calls the host. A failure is logged, so that the host is read, and is thrown with its text masked. */
  watched<Result>(
    name: CallName,
    work: (call: Call) => Promise<Result>,
    options?: { repeatable: boolean },
  ): Promise<Result>;
}

interface Prepared {
  readonly spec: CommandSpec;
  readonly commandId: string;
  eventOf(sentBefore: number): NewEvent;
}

const repeatable = { repeatable: true };

export function sandboxOf(port: SandboxPort): Sandbox {
  const { run, host, id, session } = port;
  const { secrets } = run;
  const { request, labels } = run.journal.state.plan;
  const said: unknown = host.workspacePath?.(id, request.params.host ?? {});
  const root = typeof said === 'string' ? said : '.';

  function inWorkspace(given: string): string {
    if (typeof given !== 'string') throw badRequest('A path must be a string.');
    const path = root !== '.' && `${given}/`.startsWith(`${root}/`) ? `.${given.slice(root.length)}` : given;
    const problem = path.startsWith('/') && root !== '.' ? `is outside the workspace, ${root}` : pathProblem(path);
    if (problem !== undefined) throw badRequest(`${JSON.stringify(given)} ${problem}.`);
    return tidyPath(path);
  }

  function calls(): SessionCalls {
    if (host.sessions) return host.sessions;
    throw badRequest('This host has no sessions, so its commands take only "cwd" and "env", and cannot be spawned.');
  }

  /** Logs a command or a write, sends it, and logs how that ended. */
  async function logged<Result extends CommandResult | undefined>(
    eventOf: (sentBefore: number) => NewEvent,
    send: () => Promise<Result>,
    commandId?: string,
  ): Promise<Result> {
    const command = await logSending(eventOf);
    const ended = (result: CommandResult | undefined, error: string | null, refused = false): Promise<boolean> => {
      const { exitCode = null, signal = null, timedOut } = result ?? {};
      const data: EventData['task.commandEnded'] = {
        command,
        exitCode,
        signal,
        error,
        id: commandId,
        ...(timedOut && { timedOut }),
        ...(refused && { refused }),
      };
      return port.log(() => ({ type: 'task.commandEnded', data }));
    };
    const result = await port.whileWaiting(send()).catch(async (error: unknown) => {
      const refused = error instanceof ProviderError && error.kind === 'refused';
      await ended(undefined, secrets.redact(messageOf(error)), refused).catch(() => {});
      throw error;
    });
    await ended(result, null);
    return result;
  }

  async function logSending(eventOf: (sentBefore: number) => NewEvent): Promise<number> {
    let command = 0;
    const isLogged = await port.log((sentBefore) => {
      if (sentBefore >= limits.commands) throw badRequest(`A task may send ${limits.commands} commands at most.`);
      command = sentBefore + 1;
      return eventOf(sentBefore);
    });
    if (!isLogged) throw await port.ended();
    return command;
  }

  function prepared(method: 'exec' | 'spawn', argv: readonly string[], options: ExecOptions | undefined): Prepared {
    const { id: given = randomUUID(), cwd, stdin, signal, onOutput, ...rest } = parseCommand(method, argv, options);
    const spawned = method === 'spawn';
    const input = spawned || isStream(stdin) ? 'open' : stdin === undefined ? undefined : Buffer.from(stdin);
    const spec: CommandSpec = {
      ...rest,
      argv: [...argv],
      ...(cwd !== undefined && { cwd: inWorkspace(cwd) }),
      ...(input && { stdin: input }),
    };
    if (secrets.maskName(given) !== given) throw badRequest("A command's id is logged, so it cannot hold a secret.");
    const shown = (secrets.unknown === undefined ? argv : ['']).map((word) => secrets.redact(word));
    const command = { id: given, argv: shown, spawned };
    const eventOf = (sentBefore: number): NewEvent => sendingOf(sentBefore, command).event;
    return { spec, eventOf, commandId: sendingOf(0, command).commandId };
  }

  function page(commandId: string, cursor: string | null, waitMs: number, spec?: CommandSpec): Promise<CommandPage> {
    const sessions = calls();
    const timeoutMs = timeoutMsOf(host, 'command') + waitMs;
    const read = (call: Call): Promise<CommandPage> =>
      ask(host, 'command', call, () => sessions.command(id, { commandId, spec, cursor, waitMs }, call), timeoutMs);
    return port.watched('exec', read, repeatable);
  }

  async function tell(name: CallName, send: (call: Call) => unknown, options?: { repeatable: boolean }): Promise<void> {
    await port.watched(
      name,
      (call) => ask(host, 'sessionCall', call, () => send(call), timeoutMsOf(host, 'readFile')),
      options,
    );
  }

  async function resultOf(
    commandId: string,
    spec?: CommandSpec,
    onOutput?: ExecOptions['onOutput'],
  ): Promise<CommandResult> {
    let lostOutput = false;
    const result = await resultOfCommand(
      async (cursor, mustSend) => {
        const next = await page(commandId, cursor, COMMAND_WAIT_MS, mustSend ? spec : undefined);
        lostOutput ||= next.dropped === true;
        return next;
      },
      onOutput && ((chunk) => run.runtime.guarded(() => onOutput(chunk))),
    );
    return lostOutput ? { ...result, lostOutput } : result;
  }

  /** Passes a stream on to a command that has started, until the stream ends or the command takes no more. */
  async function feed(commandId: string, stream: AsyncIterable<string | Uint8Array>): Promise<void> {
    let isTaken = true;
    const write = (bytes: Uint8Array | null): Promise<void> =>
      tell('exec', (call) =>
        calls()
          .write(id, commandId, bytes, call)
          .catch((error: unknown) => {
            if (!(error instanceof ProviderError && error.kind === 'refused')) throw error;
            isTaken = false;
          }),
      );
    for await (const piece of stream) {
      await write(Buffer.from(piece));
      if (!isTaken) return;
    }
    await write(null);
  }

  function handleOf(commandId: string): RunningCommand {
    const sessions = calls();
    let lastWrite: Promise<void> = Promise.resolve();
    // Each write is a call of its own, and a short one would overtake a long one.
    const write = (bytes: Uint8Array | null): Promise<void> => {
      const written = lastWrite.then(async () => {
        await port.use();
        await tell('exec', (call) => sessions.write(id, commandId, bytes, call), { repeatable: bytes === null });
      });
      lastWrite = written.catch(() => {});
      return written;
    };
    return {
      id: commandId,
      async *output(): AsyncGenerator<OutputChunk> {
        await port.use();
        for (let cursor: string | null = null; ; ) {
          const next: CommandPage = await page(commandId, cursor, COMMAND_WAIT_MS);
          yield* next.chunks;
          if (next.state !== 'running') return;
          cursor = next.cursor;
        }
      },
      write: async (content) => write(parseContent('write', content)),
      endInput: () => write(null),
      async kill() {
        await port.use();
        await tell('exec', (call) => sessions.kill(id, commandId, call), repeatable);
      },
      async wait() {
        await port.use();
        return resultOf(commandId);
      },
    };
  }

  return {
    runId: labels.run,
    root,
    signal: port.signal,
    async exec(argv, options) {
      const { spec, eventOf, commandId } = prepared('exec', argv, options);
      const { signal, onOutput, stdin } = options ?? {};
      signal?.throwIfAborted();
      const isPlain = Object.entries(options ?? {}).every(
        ([name, value]) => value === undefined || name === 'cwd' || name === 'env',
      );
      if (session && isPlain) {
        const once = async (): Promise<ExecResult> => checked('exec', await session.exec(spec), secrets);
        return logged(eventOf, async () => ({ ...(await port.watched('exec', once)), timedOut: false }), commandId);
      }
      const sessions = calls();
      const kill = (): Promise<void> =>
        tell('exec', (call) => sessions.kill(id, commandId, call), repeatable).catch(() => {});
      const withStream = async (stream: AsyncIterable<string | Uint8Array>): Promise<CommandResult> => {
        await page(commandId, null, 0, spec);
        // A command must not take a part of its input for the whole, so a failure ends it.
        let failure: Error | undefined;
        feed(commandId, stream).catch((error: unknown) => {
          failure = new Error(`The command was ended, since its input failed: ${messageOf(error)}`, { cause: error });
          return kill();
        });
        const result = await resultOf(commandId, undefined, onOutput);
        if (failure) throw failure;
        return result;
      };
      const send = (): Promise<CommandResult> => {
        if (signal?.aborted) void kill();
        signal?.addEventListener('abort', kill);
        const running = isStream(stdin) ? withStream(stdin) : resultOf(commandId, spec, onOutput);
        return running.finally(() => signal?.removeEventListener('abort', kill));
      };
      return logged(eventOf, send, commandId);
    },
    async spawn(argv, options) {
      const { spec, eventOf, commandId } = prepared('spawn', argv, options);
      const handle = handleOf(commandId);
      await logSending(eventOf);
      await page(commandId, null, 0, spec);
      return handle;
    },
    async command(commandId) {
      const handle = handleOf(String(commandId));
      await port.use();
      if ((await page(handle.id, null, 0)).state !== 'not-started') return handle;
      throw new CloseoutError(
        'not-found',
        `Run ${labels.run} has no command with the id ${JSON.stringify(commandId)}.`,
      );
    },
    async writeFile(path, content) {
      const target = inWorkspace(path);
      const bytes = parseContent('writeFile', content);
      const write = (call: Call): unknown =>
        session ? session.writeFile(target, bytes) : calls().writeFile(id, target, bytes, call);
      await logged(
        (sentBefore) => ({
          type: 'task.commandSent',
          data: { command: sentBefore + 1, writes: secrets.redact(target) },
        }),
        async () => void (await tell('writeFile', write)),
      );
    },
    async readFile(path) {
      const source = inWorkspace(path);
      await port.use();
      const read = (call: Call): Promise<Buffer> =>
        call.within(timeoutMsOf(host, 'readFile'), () => readWhole(run, { host, id, call }, source));
      return port.watched('readFile', read, { repeatable: session === undefined });
    },
    async listFiles(given = '.') {
      const pattern = inWorkspace(given);
      const problem = patternProblem(pattern);
      if (problem !== undefined) throw badRequest(`The pattern ${problem}.`);
      const [limit, options] = [limits.artifactFiles, { keepLinks: request.keepLinks ?? false, exclude: [] }];
      await port.use();
      const list = (call: Call): Promise<FileEntry[]> =>
        ask(host, 'listFiles', call, () => host.listFiles(id, pattern, limit, call, options));
      const entries = await port.watched('listFiles', list, repeatable);
      if (entries.length <= limit) return entries.filter(({ kind }) => kind !== 'empty-folder');
      throw new CloseoutError(
        'too-large',
        `${JSON.stringify(given)} names more than ${limit} files. Narrow the pattern.`,
      );
    },
  };
}
