export { type FakeBackend, type FakeOptions, fakeBackend } from './backend.js';
export { type VirtualClock, virtualClock } from './clock.js';
export type { ScriptedFault } from './faults.js';
