export { type FakeBackend, type FakeOptions, fakeBackend, type WorldSummary } from './backend.js';
export { type VirtualClock, virtualClock } from './clock.js';
export type { FaultName, ScriptedFault } from './faults.js';
export type { FakeCommand } from './host.js';
export type { Arrival } from './live-world.js';
export type { FakeFile, FakeProvider } from './provider-state.js';
export type { FakeTask } from './world-host.js';
