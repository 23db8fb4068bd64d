// What a task did: its phases, or the commands of a session or a function.

import type { EventData } from '../../events/event.js';
import { commandLine, phaseLine, shellWord } from '../job.js';
import { duration, type Status, shortened } from './answers.js';
import type { Moment } from './failures.js';
import type { ReportedRun } from './reported-run.js';

const maxCharacters = 2000;

export interface WorkItem {
  readonly line: string;
  readonly status: Status;
  readonly detail: string;
}

export interface SentCommand extends WorkItem {
  readonly moment: Moment;
}

export function phasesOf({ plan, record: { task } }: ReportedRun): (WorkItem & { readonly name: string })[] {
  const failedAt = plan.request.phases.findIndex(({ name }) => name === task.failedPhase);
  return plan.request.phases.map((phase, at) => {
    const began = task.phases.find(({ name }) => name === phase.name);
    function status(): Status {
      if (at === failedAt) return { tone: 'bad', text: task.reason === 'timeout' ? 'timed out' : 'failed' };
      // The host reports only the first failure, so how a later `finally` ended is not known.
      if (began && failedAt >= 0 && at > failedAt) return { tone: 'open', text: 'ran' };
      if (began || task.outcome === 'success') return { tone: 'good', text: 'passed' };
      const neverBegan = task.phases.length > 0 || task.startedAt === null || task.reason === 'sandbox-unavailable';
      return { tone: 'open', text: neverBegan ? 'not run' : 'not reported' };
    }
    const line = shortened(phaseLine(phase), maxCharacters);
    return { name: phase.name, line, status: status(), detail: began ? duration(began.durationMs) : '' };
  });
}

function endingOf({ exitCode, signal, error, timedOut, refused }: EventData['task.commandEnded']): Status {
  if (error !== null) return refused ? { tone: 'bad', text: 'refused' } : { tone: 'warn', text: 'no answer' };
  if (timedOut) return { tone: 'bad', text: 'timed out' };
  if (signal !== null) return { tone: 'bad', text: 'killed' };
  return { tone: exitCode ? 'bad' : 'good', text: exitCode === null ? 'done' : `exit ${exitCode}` };
}

/** Each command and write, in order. One that was sent again under its id ran once, and is listed once. */
export function commandsOf({ events, record }: ReportedRun): SentCommand[] {
  const commands: SentCommand[] = [];
  /** Where each command is in the list, by its number and by its id. */
  const places = new Map<number | string, number>();
  const startAt = Date.parse(record.requestedAt);
  events.forEach(({ type, data, at }, index) => {
    const afterMs = Date.parse(at) - startAt;
    if (type === 'task.commandSent') {
      const id = 'argv' in data ? data.id : undefined;
      const place = (id === undefined ? undefined : places.get(id)) ?? commands.length;
      places.set(data.command, place).set(id ?? data.command, place);
      const line = 'argv' in data ? commandLine(data.argv) : `(write) ${shellWord(data.writes)}`;
      const text = 'argv' in data && data.spawned ? 'spawned' : 'no end logged';
      const sent = { line: shortened(line, maxCharacters), status: { tone: 'open', text }, detail: '' } as const;
      commands[place] ??= { ...sent, moment: { index, afterMs } };
    } else if (type === 'task.commandEnded') {
      const place = places.get(data.command) ?? -1;
      const command = commands[place];
      // A second sending gives the first one's result again, or is refused because it is another command.
      if (command === undefined || command.status.tone === 'good' || command.status.tone === 'bad') return;
      const detail = data.error ?? [data.signal, duration(afterMs - command.moment.afterMs)].filter(Boolean).join(', ');
      commands[place] = { ...command, status: endingOf(data), detail };
      // A refused command ran nothing, so its id is free again.
      if (data.refused && data.id !== undefined) places.delete(data.id);
    }
  });
  return commands;
}
