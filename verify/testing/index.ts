export { type ScenarioOptions, scenarioArbitrary } from './arbitraries.js';
export * from './conformance/index.js';
export { type InjectOptions, injectFaults } from './inject-faults.js';
export { type Coverage, coveringPaths, type Path } from './paths.js';
