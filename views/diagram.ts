import { CloseoutError } from '../events/errors.js';
import type { ResourceShape } from '../events/request.js';
import { defaultResources, regionsOf } from '../machines/chart.js';
import { orderInventory } from '../machines/inventory.js';
import type { Region, State } from '../machines/region.js';

/** One transition of a state. `target` is the state itself where the event is only logged. */
export interface Arrow {
  readonly event: string;
  readonly target: string;
  readonly guard: string | undefined;
}

export function arrowsOf(name: string, { on = {} }: State): Arrow[] {
  return Object.entries(on).map(([event, to]) =>
    typeof to === 'string'
      ? { event, target: to, guard: undefined }
      : { event, target: to.target ?? name, guard: to.guard },
  );
}

/** Such as `createSent [hostIsWanted]`. Only an event of another region keeps its prefix. */
export function labelOf(region: string, { event, guard }: Arrow): string {
  const name = event.startsWith(`${region}.`) ? event.slice(region.length + 1) : event;
  return guard === undefined ? name : `${name} [${guard}]`;
}

function regionLines(name: string, { initial, states }: Region): string[] {
  // Mermaid's ids are global, and every resource has the same states.
  const id = (state: string): string => `${name}_${state}`;
  const lines = Object.keys(states).map((state) => `state "${state}" as ${id(state)}`);
  lines.push(`[*] --> ${id(initial)}`);
  for (const [from, state] of Object.entries(states)) {
    const moves = arrowsOf(from, state).filter(({ target }) => target !== from);
    for (const to of new Set(moves.map(({ target }) => target))) {
      const labels = moves.filter(({ target }) => target === to).map((arrow) => labelOf(name, arrow));
      lines.push(`${id(from)} --> ${id(to)}: ${labels.join('<br>')}`);
    }
  }
  return lines;
}

function styleLines(regions: readonly (readonly [string, Region])[]): string[] {
  const styles = {
    settled: 'stroke:#2da44e,stroke-width:3px',
    resting: 'stroke:#bf8700,stroke-width:3px,stroke-dasharray:6 3',
  };
  return (['settled', 'resting'] as const).flatMap((tag) => {
    const ids = regions.flatMap(([name, { states }]) =>
      Object.keys(states)
        .filter((state) => states[state]?.tags?.includes(tag))
        .map((state) => `${name}_${state}`),
    );
    return ids.length === 0 ? [] : [`classDef ${tag} ${styles[tag]}`, `class ${ids.join(',')} ${tag}`];
  });
}

const indent = (line: string): string => `  ${line}`;

/**
 * The chart as a Mermaid state diagram: every region, or only the one named. By default the resources are a key, a
 * host and a runner. Events that leave a region where it is are not drawn.
 */
export function mermaidDiagram(
  options: { readonly resources?: readonly ResourceShape[] | undefined; readonly region?: string | undefined } = {},
): string {
  const { resources = defaultResources, region } = options;
  const all = Object.entries(regionsOf(orderInventory(resources)));
  const shown = all.filter(([name]) => region === undefined || name === region);
  if (shown.length === 0) {
    const names = all.map(([name]) => name).join(', ');
    throw new CloseoutError('bad-request', `The chart has no region called "${region}". Choose one of ${names}.`);
  }
  const body = shown.flatMap(([name, states]) =>
    region === undefined
      ? [`state "${name}" as region_of_${name} {`, ...regionLines(name, states).map(indent), '}']
      : regionLines(name, states),
  );
  return `${['stateDiagram-v2', ...[...body, ...styleLines(shown)].map(indent)].join('\n')}\n`;
}
