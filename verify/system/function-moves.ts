import type { Command, Failure } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import { answer } from '../../fake-backend/world.js';
import type { FakeTask } from '../../fake-backend/world-host.js';
import { endingEvent, type FunctionEnding } from '../../machines/task/function.js';
import type { FunctionTruth } from '../truth.js';
import { replied, scripted, sessionFaults, unbiddenEndings } from './call-moves.js';
import { deadlineMs } from './model.js';
import type { Move } from './move.js';
import { altered, providerOf, type System, stepped, withProvider } from './system.js';
import { now } from './time.js';

const failure = (kind: Failure['kind']): Failure => ({ kind, message: kind });

/** Each way for a function to end, with the truth about it and a scenario's task that ends so. The first is a plain pass. */
const endings: readonly (readonly [FunctionEnding, FunctionTruth, FakeTask])[] = [
  [{ returned: undefined }, 'passed', {}],
  [{ returned: true }, 'passed', {}],
  [{ returned: { exitCode: 0, signal: null } }, 'passed', {}],
  [{ returned: { exitCode: 0, signal: 'SIGKILL' } }, 'failed', { exitCode: 1 }],
  [{ returned: 1 }, 'failed', { exitCode: 1 }],
  ...['failed', null, { ok: false }, 256, -1, 0.5].map(
    (returned) => [{ returned }, 'failed', { exitCode: null }] as const,
  ),
  [{ thrown: 'its own' }, 'failed', { exitCode: 1 }],
  [{ thrown: 'a bad path', failure: failure('refused') }, 'failed', { exitCode: 1 }],
  [{ thrown: '503', failure: failure('try-later') }, 'platform', {}],
  [{ interruptedBy: 'deadline' }, 'outlived', { durationMs: 2 * deadlineMs, overruns: true }],
];

/** What can happen while an interactive task's `execute` is in flight and its session is open. */
export function functionMoves(
  system: System,
  execute: Command & { readonly id: string },
  moves: Move[],
  withFaults: boolean,
): void {
  const host = providerOf(system, 'host');
  const { id } = execute;
  const add = (kind: Move['kind'], note: Move['note'], apply: () => System[]): void => {
    if (withFaults || kind !== 'fault') moves.push({ region: 'task', kind, note, apply });
  };
  const ended = (from: System, ending: FunctionEnding, truth: FunctionTruth): System =>
    stepped(altered(from, { side: { ...from.side, function: truth } }), endingEvent(ending));

  if (system.side.function !== null) {
    add('step', { kind: 'due' }, () => [
      replied(system, execute, host, { kind: 'report', report: { state: 'running' } }),
    ]);
    return;
  }
  for (const [index, [ending, truth, task]] of endings.entries()) {
    const note = { kind: 'function', what: `the function ends: ${JSON.stringify(ending)}`, task } as const;
    const failedExec = { kind: 'call', on: 'host.exec', fault: { fault: 'unavailable' } } as const;
    add(index === 0 ? 'step' : 'fault', truth === 'platform' ? failedExec : note, () => [ended(system, ending, truth)]);
  }
  const report = { call: 'report', id, waitMs: 0 } as const;
  for (const task of host.created.some(({ alive }) => alive) ? unbiddenEndings : []) {
    add('fault', { kind: 'function', what: `the task ends under the function: ${JSON.stringify(task)}`, task }, () => {
      const { provider, reply } = answer(scripted(host, report, task), report, undefined, now);
      const interrupted = ended(withProvider(system, provider), { interruptedBy: 'host' }, 'outlived');
      return [interrupted, replied(interrupted, execute, provider, reply)];
    });
  }
  for (const fault of sessionFaults) {
    add('fault', { kind: 'call', on: 'host.report', fault }, () => {
      const { provider, reply } = answer(host, report, fault, now);
      if (reply.kind !== 'failed') return [];
      const event: NewEvent = { type: 'task.sessionCallFailed', data: { call: 'report', error: reply.error } };
      return [stepped(withProvider(system, provider), event)];
    });
  }
  add('choice', { kind: 'due' }, () => [
    stepped(system, { type: 'task.commandSent', data: { command: 1, argv: ['step'] } }),
  ]);
}
