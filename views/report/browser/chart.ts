import { add, addSvg } from './dom.js';
import { appearanceOf, type Run } from './run.js';

/**
 * Draws one region, and gives the function that lights it up as of an event. Its states stand in a column. A move down
 * passes on the right and a move up on the left, so no arrow crosses a state, whatever the chart.
 */
export function drawRegion(root: Element, run: Run, lane: number): (index: number) => void {
  const region = run.regions[lane];
  if (region === undefined) return () => {};
  const [width, margin, row, height] = [192, 27, 28, 19];
  const topOf = (state: number): number => 2 + state * row;
  const moves = run.steps.flatMap(([, , , , , ...all], index) =>
    all.filter(([moved]) => moved === lane).map(([, from, to]) => ({ index, from, to, key: `${from} ${to}` })),
  );

  const figure = add(root, 'figure', 'region');
  add(figure, 'figcaption', '', region.name);
  const about = add(figure, 'p', 'about');
  const svg = addSvg(figure, 'svg', { viewBox: `0 0 ${width} ${topOf(region.states.length) - 4}`, role: 'img' });

  const taken: { readonly down: boolean; readonly low: number; readonly high: number; readonly track: number }[] = [];
  function pathOf(from: number, to: number): string {
    if (to === from + 1) return `M${width / 2} ${topOf(from) + height}V${topOf(to) - 1}m-3.5 -4l3.5 4l3.5 -4`;
    const [down, low, high] = [to > from, Math.min(from, to), Math.max(from, to)];
    const beside = taken.filter((other) => other.down === down && other.low < high && low < other.high);
    const track = Math.max(-1, ...beside.map((other) => other.track)) + 1;
    taken.push({ down, low, high, track });
    const sign = down ? 1 : -1;
    const edge = down ? width - margin : margin;
    const reach = 7 + Math.min(track, 3) * 4.5;
    const [start, end] = [topOf(from) + height / 2 + 4 * sign, topOf(to) + height / 2 - 3 * sign];
    const [out, turn] = [reach * sign, 4 * sign];
    return `M${edge} ${start}h${out}q${turn} 0 ${turn} ${turn}V${end - turn}q0 ${turn} ${-turn} ${turn}H${edge + sign}m${turn} -3.5l${-turn} 3.5l${turn} 3.5`;
  }
  // Short moves go first, so that they get the inner tracks.
  const arrows = [...new Map(moves.map((move) => [move.key, move])).values()]
    .sort((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from))
    .map(({ from, to, key }) => ({ key, path: addSvg(svg, 'path', { d: pathOf(from, to) }) }));

  const boxes = region.states.map(({ about, tag }, state) => {
    const group = addSvg(svg, 'g', {});
    addSvg(group, 'title', {}).textContent = about;
    const rx = tag === 'settled' ? height / 2 : 4;
    addSvg(group, 'rect', { x: margin, y: topOf(state), width: width - 2 * margin, height, rx });
    return { group, text: addSvg(group, 'text', { x: width / 2, y: topOf(state) + height / 2 + 4 }) };
  });

  return (index) => {
    const past = moves.filter((move) => move.index <= index);
    const last = past.at(-1);
    const now = last?.to ?? 0;
    const keys = new Set(past.map(({ key }) => key));
    const visits = new Map([[0, 1]]);
    for (const { to } of past) visits.set(to, (visits.get(to) ?? 0) + 1);

    for (const { key, path } of arrows) {
      const fresh = last?.index === index && last.key === key;
      path.setAttribute('class', `move ${fresh ? 'fresh' : keys.has(key) ? 'taken' : 'later'}`);
    }
    boxes.forEach(({ group, text }, state) => {
      const { name, tag } = region.states[state] ?? { name: '', tag: '' };
      const { label, className } = appearanceOf(region, state);
      const times = visits.get(state) ?? 0;
      group.setAttribute('class', `state ${state === now ? `now ${className}` : `${tag} ${times > 0 ? 'seen' : ''}`}`);
      text.textContent = `${state === now ? label : name}${times > 1 ? ` ×${times}` : ''}`;
    });
    about.textContent = region.states[now]?.about ?? '';
    svg.ariaLabel = `${region.name} is in ${region.states[now]?.name}. Moves so far: ${past.length}.`;
  };
}
