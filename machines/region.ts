import type { EventType } from '../events/event.js';

/** `settled`: the region is done. `resting`: it cannot move until an operator or a worker acts. */
export type Tag = 'settled' | 'resting';

/** A target, or a guarded one. With no target the event is accepted and logged, and the region stays where it is. */
type Target<Name, Guard> = Name | { readonly target?: Name; readonly guard?: Guard };

/** One state of any region, as the diagram and the proof read it. */
export interface State {
  readonly description: string;
  readonly tags?: readonly Tag[];
  readonly on?: Readonly<Record<string, Target<string, string>>>;
}

/** One parallel region of the chart. Regions are flat, so a region's state is one name. */
export interface Region {
  readonly description: string;
  readonly initial: string;
  readonly states: Readonly<Record<string, State>>;
}

/** The guards that every chart has. Each resource adds its own. */
export type RunGuard =
  | 'everyResourceIsPresent'
  | 'taskIsReady'
  | 'taskAwaitsReport'
  | 'taskIsOverdue'
  | 'taskIsBeingShutOut'
  | 'taskHasOutcome'
  | 'everythingIsSettled';

/** A state's transitions as they are written, so that a misspelt event or guard does not compile. */
export type Transitions<Event extends string = EventType, Guard = RunGuard, Name = string> = {
  readonly [E in Event]?: Target<Name, Guard>;
};

/** A region's states as they are written. Given the region's own state names, it checks the targets too. */
export type States<Event extends string = EventType, Guard = RunGuard, Name = string> = Readonly<
  Record<string, Omit<State, 'on'> & { readonly on?: Transitions<Event, Guard, Name> }>
>;

/** Every event that one of these states accepts. */
export type EventsOf<All> = { [Name in keyof All]: All[Name] extends { on: infer On } ? keyof On : never }[keyof All];

export function statesTagged(region: Region, tag: Tag): string[] {
  return Object.keys(region.states).filter((name) => region.states[name]?.tags?.includes(tag));
}
