export { type ScenarioOptions, scenarioArbitrary } from './arbitraries.js';
export { checkHost, checkProvider, checkSharedProvider } from './conformance/index.js';
export type { Disruption, HostCheckOptions, ProviderCheckOptions, SharedCheckOptions } from './conformance/options.js';
export type { Probe } from './conformance/probes.js';
export type { Conformance, RuleResult } from './conformance/rules.js';
export { type FaultyBackend, type InjectOptions, injectFaults } from './inject-faults.js';
export { type Coverage, coveringPaths, type Path } from './paths.js';
