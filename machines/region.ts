/** A target, or a guarded one. With no target the event is accepted and logged, and the region stays where it is. */
export type Transitions = Readonly<Record<string, string | { readonly target?: string; readonly guard?: string }>>;

export interface State {
  readonly description: string;
  /** `settled`: the region is done. `resting`: it cannot move until an operator or a worker acts. */
  readonly tags?: readonly ('settled' | 'resting')[];
  readonly on?: Transitions;
}

/** One parallel region of the chart. Regions are flat, so a region's state is one name. */
export interface Region {
  readonly description: string;
  readonly initial: string;
  readonly states: Readonly<Record<string, State>>;
}

export function statesTagged(region: Region, tag: 'settled' | 'resting'): string[] {
  return Object.keys(region.states).filter((name) => region.states[name]?.tags?.includes(tag));
}
