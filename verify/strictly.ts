import { setImmediate } from 'node:timers/promises';
import { messageOf } from '../util/message-of.js';
import type { Violation } from './monitor.js';
import type { Scenario } from './scenario.js';
import { type SimulateOptions, type Simulation, simulate } from './simulate.js';

/**
 * As `simulate`, with an unhandled rejection as one more violation. That event is the whole process's, so nothing else
 * may run meanwhile.
 */
export async function simulateStrictly(scenario: Scenario, options?: SimulateOptions): Promise<Simulation> {
  const unhandled: Violation[] = [];
  const note = (error: unknown): void => {
    unhandled[0] ??= { invariant: 'no-unhandled-rejection', message: messageOf(error) };
  };
  process.on('unhandledRejection', note);
  try {
    const simulation = await simulate(scenario, options).finally(() => setImmediate());
    return {
      ...simulation,
      ok: simulation.ok && unhandled.length === 0,
      violations: [...simulation.violations, ...unhandled],
    };
  } finally {
    process.off('unhandledRejection', note);
  }
}
