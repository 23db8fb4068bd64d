import type { Command } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import { answer } from '../../fake-backend/world.js';
import { isParked } from '../../machines/queries.js';
import { resourceContext } from '../../machines/state.js';
import { endingEvent } from '../../machines/task/function.js';
import { releaseEvent } from '../../machines/task/hostless.js';
import { sendingOf } from '../../machines/task/session.js';
import type { SessionTruth } from '../truth.js';
import { replied, scripted, sessionFaults, unbiddenEndings } from './call-moves.js';
import type { Move } from './move.js';
import { altered, providerOf, type System, stepped, withProvider } from './system.js';
import { now } from './time.js';
import { sessionLater, withSession } from './time-moves.js';

/** The one command that the session's callers have, which two processes may send, or one before and after a crash. */
const command = { id: 'step', argv: ['step'], spawned: false };
const maxSends = 2;

/** The ways in which the host can answer whether a command still runs. */
export function askingMoves(
  system: System,
  asking: Command & { call: 'command' },
  moves: Move[],
  withFaults: boolean,
): void {
  const { claims = [], isRunning = false } = system.side.session ?? {};
  for (const fault of [undefined, ...(withFaults ? sessionFaults : [])]) {
    const apply = (): System[] => {
      const { provider, reply } = answer(
        providerOf(system, 'host'),
        { call: 'report', id: asking.id, waitMs: 0 },
        fault,
        now,
      );
      const ending = isRunning && claims.includes(asking.commandId) ? null : { exitCode: 0, signal: null };
      return [replied(system, asking, provider, reply.kind === 'failed' ? reply : { kind: 'command', ending })];
    };
    moves.push({
      region: 'task',
      kind: fault ? 'fault' : 'step',
      note: { kind: 'call', on: 'host.exec', fault },
      apply,
    });
  }
}

/** What the caller can do in a run with no host. One that dies just makes no move, and then the deadline passes. */
export function releaseMoves(system: System, moves: Move[], withFaults: boolean): void {
  if (!isParked(system.state)) return;
  const add = (kind: Move['kind'], what: string, from: System, exitCode: number): void => {
    const side = { ...from.side, function: exitCode === 0 ? 'passed' : 'failed' } as const;
    const apply = (): System[] => [stepped(altered(from, { side }), releaseEvent(from.state, exitCode, now))];
    moves.push({ region: 'task', kind, note: { kind: 'function', what, task: {} }, apply });
  };
  add('step', 'the resources are released', system, 0);
  if (!withFaults) return;
  add('fault', 'the resources are released with exit code 1', system, 1);
  add('fault', 'the deadline passes while a release is on its way to the log', sessionLater(system, true), 0);
}

/**
 * What any process can do to a parked session. Appends take turns, so these moves in any order are any number of
 * processes at once. One that crashes just makes no further move: its command may have been sent or not, and has no end.
 */
export function sessionMoves(system: System, truth: SessionTruth, moves: Move[], withFaults: boolean): void {
  const { state } = system;
  const { task } = state.context;
  const host = providerOf(system, 'host');
  const add = (kind: Move['kind'], what: string, apply: () => System): void => {
    const note: Move['note'] = kind === 'choice' ? { kind: 'due' } : { kind: 'function', what, task: {} };
    if (withFaults || kind !== 'fault') moves.push({ region: 'task', kind, note, apply: () => [apply()] });
  };
  if (truth.isRunning && state.position.value.task === 'parked')
    add('step', 'the command ends', () => withSession(system, { isRunning: false }));
  // A process that finds something due drives the session first.
  if (!isParked(state) || truth.isIdle || truth.isPastDeadline) return;

  const finish = (exitCode: number): System =>
    stepped(altered(system, { side: { ...system.side, function: exitCode === 0 ? 'passed' : 'failed' } }), {
      type: 'task.returned',
      data: { exitCode },
    });
  add('step', 'the session is finished as a pass', () => finish(0));
  add('fault', 'the session is finished as a failure', () => finish(1));
  add('choice', '', () => stepped(system, { type: 'task.sessionUsed', data: {} }));

  if (task.commands < maxSends) {
    const { event, commandId } = sendingOf(task.commands, command);
    const claims = [...new Set([...truth.claims, commandId])];
    add('choice', '', () => stepped(system, event));
    add('choice', '', () =>
      withSession(stepped(system, event), {
        claims,
        isRunning: truth.isRunning || claims.length > truth.claims.length,
      }),
    );
  }
  if (task.commands > 0) {
    const ended = (error: string | null): NewEvent => ({
      type: 'task.commandEnded',
      data: { command: task.commands, id: command.id, exitCode: 0, signal: null, error },
    });
    add('choice', '', () => stepped(system, ended('the connection broke')));
    if (truth.claims.length > 0 && !truth.isRunning) add('choice', '', () => stepped(system, ended(null)));
  }

  const report = { call: 'report', id: resourceContext(state.context, 'host').id ?? '', waitMs: 0 } as const;
  for (const fault of sessionFaults) {
    const { provider, reply } = answer(host, report, fault, now);
    if (reply.kind !== 'failed') continue;
    const event: NewEvent = { type: 'task.sessionCallFailed', data: { call: 'exec', error: reply.error } };
    add('fault', `a call of the session fails: ${fault.fault}`, () => stepped(withProvider(system, provider), event));
  }
  for (const ending of host.created.some(({ alive }) => alive) ? unbiddenEndings : []) {
    add('fault', `the task ends on its host: ${JSON.stringify(ending)}`, () => {
      const outlived = altered(withProvider(system, scripted(host, report, ending)), {
        side: { ...system.side, function: 'outlived' },
      });
      return stepped(outlived, endingEvent({ interruptedBy: 'host' }));
    });
  }
}
