export type { Invariant, Moment } from './invariants.js';
export type { Scenario } from './scenario.js';
export { type Simulation, simulate } from './simulate.js';
