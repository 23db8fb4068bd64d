import type { Command, Reply } from '../events/command.js';
import type { NewEvent } from '../events/event.js';
import { interpretForArtifacts } from './artifacts/interpret.js';
import { interpretForResource } from './resource/interpret.js';
import type { RunState } from './state.js';
import { interpretForTask } from './task/interpret.js';

/** Turns the reply to a command into the event that says what it proves. Pass the run's present state. */
export function interpret(state: RunState, { region, call }: Pick<Command, 'region' | 'call'>, reply: Reply): NewEvent {
  const event =
    region === 'task'
      ? interpretForTask(state, call, reply)
      : region === 'artifacts'
        ? interpretForArtifacts(state, call, reply)
        : interpretForResource(state, region, call, reply);
  if (event === undefined) throw new TypeError(`A reply of kind "${reply.kind}" does not answer ${call}`);
  return event;
}
