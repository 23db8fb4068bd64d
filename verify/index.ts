export { describeProof } from './describe-proof.js';
export type { Invariant } from './invariants.js';
export type { Moment } from './moment.js';
export type { Violation } from './monitor.js';
export { type Counterexample, type Proof, type VerifyOptions, verify } from './proof.js';
export type { Scenario } from './scenario.js';
export { type SimulateOptions, type Simulation, simulate } from './simulate.js';
export { type Resources, resourcesOf } from './system/searches.js';
export type { Truth } from './truth.js';
