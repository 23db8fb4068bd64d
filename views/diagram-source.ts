import { refuseUnknown } from '../events/errors.js';
import type { ResourceShape } from '../events/request.js';
import { type Condition, conditionsOf, createChart, defaultResources } from '../machines/chart.js';
import { orderInventory } from '../machines/inventory.js';

const indent = (text: string): string => text.replace(/^/gm, '  ');

/** A call of `and` or `or`, which one operand does not need. */
function combine(operator: 'and' | 'or', operands: readonly string[]): string {
  if (operands.length === 1) return operands.join();
  return `${operator}([\n${indent(operands.map((operand) => `${operand},`).join('\n'))}\n])`;
}

function guardSource(condition: Condition): string {
  const isIn = ([region, states]: [string, readonly string[]]): string =>
    combine(
      'or',
      states.map((state) => `stateIn({ ${region}: ${JSON.stringify(state)} })`),
    );
  return combine('and', Object.entries(condition).map(isIn));
}

/**
 * The chart as a JavaScript module that exports `machine`, to paste into Stately's editor. It has the descriptions,
 * the tags and working guards. By default the resources are a key, a host and a runner.
 */
export function machineSource(options: { readonly resources?: readonly ResourceShape[] | undefined } = {}): string {
  refuseUnknown('machineSource', options, ['resources']);
  const resources = orderInventory(options.resources ?? defaultResources);
  const guards = Object.entries(conditionsOf(resources)).map(([name, rule]) => `${name}: ${guardSource(rule)},`);
  return `import { and, or, setup, stateIn } from "xstate";

export const machine = setup({
  guards: {
${indent(indent(guards.join('\n')))}
  },
}).createMachine(${JSON.stringify(createChart(resources).config, null, 2)});
`;
}
