import { ProviderError } from '../../events/errors.js';
import type { Report } from '../../events/report.js';
import type { ExecResult, Session } from '../host.js';
import { jsonLine, onJsonLines } from '../supervisor/json-lines.js';
import type { Answer, ExecAnswer, Order, User } from '../supervisor/messages.js';
import { checkCommand } from './assignment.js';
import { writeFile } from './files.js';
import type { Launched } from './launch.js';
import { signalName } from './report.js';

/** Talks to the supervisor of an interactive task. It settles once the task has started. */
export async function openSession(
  { socket, gone }: Launched,
  host: { readonly id: string; readonly user: User | null; finalReport(): Promise<Report> },
): Promise<Session> {
  const waiting = new Map<number, (answer: ExecAnswer | undefined) => void>();
  const send = (order: Order): void => void socket.write(jsonLine(order));
  let nextId = 0;
  let hasEnded = false;
  let finished = false;

  const hasStarted = await new Promise<boolean>((resolve, reject) => {
    onJsonLines<Answer>(socket, (answer) => {
      if (answer.type === 'started') resolve(true);
      else waiting.get(answer.id)?.(answer);
    });
    gone
      .then(() => resolve(false), reject)
      .finally(() => {
        hasEnded = true;
        for (const settle of waiting.values()) settle(undefined);
      });
  });
  if (!hasStarted) {
    if ((await gone) === 'died') throw new Error('The supervisor died as it started.');
    throw new ProviderError('refused', 'The task was already started or stopped.');
  }

  function requireOpen(): void {
    if (finished) throw new ProviderError('refused', 'The task has ended.');
    // The caller did not end it, so this is no mistake of theirs.
    if (hasEnded) throw new Error('The task has ended.');
  }

  return {
    async exec(command): Promise<ExecResult> {
      requireOpen();
      checkCommand(command);
      const id = nextId++;
      send({ type: 'exec', id, command });
      const answer = await new Promise<ExecAnswer | undefined>((resolve) => waiting.set(id, resolve));
      waiting.delete(id);
      if (!answer) throw new Error('The task ended before the command did.');
      const { exitCode, signal, stdout, stderr, truncated } = answer;
      return { exitCode, signal: signalName(signal), stdout, stderr, truncated };
    },
    async writeFile(path, bytes) {
      requireOpen();
      await writeFile(host.id, path, bytes, host.user);
    },
    async finish(exitCode) {
      if (!Number.isInteger(exitCode) || exitCode < 0 || exitCode > 255) {
        throw new ProviderError('refused', `An exit code is a whole number from 0 to 255, and ${exitCode} is not.`);
      }
      if (!hasEnded && !finished) send({ type: 'finish', exitCode });
      finished = true;
      return host.finalReport();
    },
  };
}
