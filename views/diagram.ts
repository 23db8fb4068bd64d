import { CloseoutError, refuseUnknown } from '../events/errors.js';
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

const indent = (line: string): string => `  ${line}`;

/** A box that lists states, so that the moves they share are drawn once. Nesting them would crash Mermaid 11. */
interface Box {
  readonly states: readonly string[];
  readonly moves: readonly Arrow[];
}

const has = (moves: readonly Arrow[], { event, target, guard }: Arrow): boolean =>
  moves.some((move) => move.event === event && move.target === target && move.guard === guard);

/** Without boxes, the ways out of the task's states are a thicket of some thirty arrows. */
function boxesOf(singles: readonly Box[]): Box[] {
  const saving = ({ states, moves }: Box): number => (states.length - 1) * moves.length;
  const [best] = singles
    .flatMap((one) => singles.map((other) => one.moves.filter((move) => has(other.moves, move))))
    .map((moves) => {
      const states = singles.filter((single) => moves.every((move) => has(single.moves, move)));
      return { states: states.flatMap((single) => single.states), moves };
    })
    .filter(({ states, moves }) => states.length >= 4 && moves.length >= 2)
    .sort((a, b) => saving(b) - saving(a));
  if (best === undefined) return [];
  return [best, ...boxesOf(singles.filter(({ states }) => !states.some((state) => best.states.includes(state))))];
}

function regionLines(name: string, { initial, states }: Region): string[] {
  // Mermaid's ids are global, and every resource has the same states.
  const id = (state: string): string => `${name}_${state}`;
  const draw = (from: string, moves: readonly Arrow[]): string[] =>
    [...new Set(moves.map(({ target }) => target))].map((to) => {
      const labels = moves.filter(({ target }) => target === to).map((arrow) => labelOf(name, arrow));
      return `${id(from)} --> ${id(to)}: ${labels.join('<br>')}`;
    });

  const all = Object.entries(states).map(([from, state]) => ({
    from,
    moves: arrowsOf(from, state).filter(({ target }) => target !== from),
  }));
  const boxes = boxesOf(all.map(({ from, moves }) => ({ states: [from], moves })));
  const boxOf = (state: string): Box | undefined => boxes.find((box) => box.states.includes(state));
  return [
    ...Object.keys(states).map((state) => `state "${state}" as ${id(state)}`),
    ...boxes.map((box, index) => `state "from any of:<br>${box.states.join('<br>')}" as ${id(`any_${index}`)}`),
    `[*] --> ${id(initial)}`,
    ...all.flatMap(({ from, moves }) =>
      draw(
        from,
        moves.filter((move) => !has(boxOf(from)?.moves ?? [], move)),
      ),
    ),
    ...boxes.flatMap((box, index) => draw(`any_${index}`, box.moves)),
  ];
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

/**
 * The chart as a Mermaid state diagram: every region, or only the one named. By default the resources are a key, a
 * host and a runner. Events that leave a region where it is are not drawn.
 */
export function mermaidDiagram(
  options: { readonly resources?: readonly ResourceShape[] | undefined; readonly region?: string | undefined } = {},
): string {
  refuseUnknown('mermaidDiagram', options, ['resources', 'region']);
  const { resources = defaultResources, region } = options;
  const all = Object.entries(regionsOf(orderInventory(resources)));
  const shown = all.filter(([name]) => region === undefined || name === region);
  if (shown.length === 0) {
    const names = all.map(([name]) => name).join(', ');
    throw new CloseoutError('bad-request', `The chart has no region called "${region}". Choose one of ${names}.`);
  }
  const body = shown.flatMap(([name, states]) =>
    region === undefined
      ? [`state "${name}" as region_of_${name} {`, ...['direction TB', ...regionLines(name, states)].map(indent), '}']
      : regionLines(name, states),
  );
  // Regions have no arrows between them, so left to right stacks them down the page.
  const direction = region === undefined ? ['direction LR'] : [];
  return `${['stateDiagram-v2', ...[...direction, ...body, ...styleLines(shown)].map(indent)].join('\n')}\n`;
}
