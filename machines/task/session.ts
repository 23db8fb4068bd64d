import type { EventOf, NewEvent } from '../../events/event.js';
import type { LoggedRequest } from '../../events/request.js';

// A session belongs to the log and its host. Each process that uses it appends its own events, and a driver is needed
// only when a call has failed, a time has run out, or the session is finished.

export interface SessionContext {
  readonly deadlineAt: number;
  /** When it has gone too long without a call. Null if it cannot before its deadline. */
  readonly idleAt: number | null;
  /** The commands that someone has sent and waits for, or did until their process died. */
  readonly underWay: readonly { readonly command: number; readonly id: string }[];
  /** The host is being asked about the first of them. */
  readonly isAsking: boolean;
}

export function openedSession({ deadlineMs }: LoggedRequest, now: number): SessionContext {
  return { deadlineAt: now + deadlineMs, idleAt: null, underWay: [], isAsking: false };
}

export function foldSession(
  session: SessionContext,
  event: EventOf<'task'>,
  { session: given }: LoggedRequest,
  now: number,
): SessionContext {
  const idleAt = now + (given?.idleMs ?? Infinity);
  const used = { ...session, idleAt: idleAt < session.deadlineAt ? idleAt : null, isAsking: false };
  const without = (id: string | undefined): SessionContext['underWay'] =>
    session.underWay.filter((one) => one.id !== id);
  switch (event.type) {
    case 'task.commandSent': {
      const { data } = event;
      if (!('argv' in data) || data.id === undefined || data.spawned) return used;
      if (session.underWay.some(({ id }) => id === data.id)) return used;
      return { ...used, underWay: [...session.underWay, { command: data.command, id: data.id }] };
    }
    case 'task.commandEnded':
      if (event.data.refused)
        return { ...used, underWay: session.underWay.filter(({ command }) => command !== event.data.command) };
      // A caller that lost its connection has not seen the end. And to find that a command has ended is no call.
      if (event.data.error !== null) return used;
      return { ...(session.isAsking ? session : used), underWay: without(event.data.id), isAsking: false };
    case 'task.readSent':
      return { ...session, isAsking: event.data.call === 'command' };
    // A command that runs, or may, keeps the session for another while.
    case 'task.seenRunning':
    case 'task.callFailed':
      return session.isAsking ? used : session;
    case 'task.parked':
    case 'task.sessionUsed':
      return used;
    default:
      return session;
  }
}

/** A command as its caller gives it, with secrets hidden in `argv`. */
export interface SentCommand {
  readonly id: string;
  readonly argv: readonly string[];
  readonly spawned: boolean;
}

/** The event to commit before a command is sent, and the id under which the host runs it once, however often it is sent. */
export function sendingOf(
  sentBefore: number,
  { id, argv, spawned }: SentCommand,
): { event: NewEvent; commandId: string } {
  const data = { command: sentBefore + 1, id, argv, ...(spawned && { spawned }) };
  return { event: { type: 'task.commandSent', data }, commandId: id };
}
