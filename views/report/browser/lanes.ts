import { elapsed } from '../labels.js';
import type { Move } from '../steps.js';
import { add } from './dom.js';
import { appearanceOf, type Run } from './run.js';

/** Draws a lane for each region, and gives the function that moves the playhead to an event. */
export function drawLanes(root: Element, run: Run, pick: (index: number) => void): (index: number) => void {
  const { regions, steps } = run;
  // Calls take milliseconds and waits take hours, so a gap is drawn as the logarithm of its length.
  const offsets = [0];
  steps.slice(1).forEach(([afterMs], before) => {
    const gapMs = Math.max(0, afterMs - (steps[before]?.[0] ?? 0));
    offsets.push((offsets[before] ?? 0) + 0.25 + Math.log2(1 + gapMs / 40));
  });
  // The events take up this much of a lane's width. The rest is for the states that the run ends in.
  const usedPercent = root.clientWidth < 600 ? 72 : 88;
  const crossPercent = 1000 / Math.max(root.clientWidth, 250);
  const xOf = (index: number): number => ((offsets[index] ?? 0) / (offsets.at(-1) || 1)) * usedPercent;
  const indexAt = (x: number): number => offsets.findLastIndex((_, index) => xOf(index) <= Math.max(0, x));
  const place = (element: HTMLElement, x: number): HTMLElement => {
    element.style.left = `${x}%`;
    return element;
  };

  const tracks = add(root, 'div', 'tracks');
  const namers = regions.map((region, lane) => {
    // A bar is often too short for its state's name, so the lane's own name has the state at the playhead beside it.
    const name = add(tracks, 'div', 'lane-name', region.name);
    const now = add(name, 'span');
    name.ariaHidden = 'true';
    const track = add(tracks, 'div', 'track');
    const stays = [{ state: 0, x: 0 }];
    const visited = new Set([0]);
    let failures = 0;
    let failedX = -100;
    steps.forEach(([, owner, , , failed, ...moves], index) => {
      const x = xOf(index);
      // What is too small to see is not drawn, so a lane has a bounded number of elements however long the run.
      if (failed && owner === lane) {
        failures++;
        if (x - failedX >= crossPercent) {
          place(add(track, 'i', 'cross', '✗'), x);
          failedX = x;
        }
      }
      for (const [moved, , state] of moves) {
        const last = stays.at(-1);
        if (moved !== lane || last === undefined) continue;
        visited.add(state);
        if (x - last.x < 0.2) last.state = state;
        else stays.push({ state, x });
      }
    });
    stays.forEach(({ state, x }, index) => {
      const { label, className } = appearanceOf(region, state);
      const bar = place(add(track, 'div', `stay ${state === 0 ? 'idle' : className}`), x);
      bar.style.width = `${(stays[index + 1]?.x ?? 100) - x}%`;
      bar.title = label;
      add(bar, 'span', '', label).dataset.length = String(Math.ceil(label.length / 2));
    });
    const through = [...visited].map((state) => region.states[state]?.name).join(', ');
    track.classList.toggle('crossed', failures > 0);
    track.role = 'img';
    track.ariaLabel = `${region.name} lane: ${through}. Failed calls and reads: ${failures}.`;
    return (index: number): void => {
      const isOwn = ([moved]: Move): boolean => moved === lane;
      const [, , , , , ...moves] = steps.findLast(([, , , , , ...all], at) => at <= index && all.some(isOwn)) ?? [];
      const { label, className } = appearanceOf(region, moves.findLast(isOwn)?.[2] ?? 0);
      Object.assign(now, { className, textContent: label });
    };
  });

  const axis = add(tracks, 'div', 'axis');
  axis.ariaHidden = 'true';
  const labelPercent = 9000 / Math.max(root.clientWidth, 250);
  let labelledX = -100;
  for (let tick = 0; tick <= 8; tick++) {
    const index = indexAt((usedPercent * tick) / 8);
    if (xOf(index) - labelledX < labelPercent || xOf(index) + labelPercent > 100) continue;
    labelledX = xOf(index);
    place(add(axis, 'span', '', elapsed(steps[index]?.[0] ?? 0)), labelledX);
  }

  const playhead = add(tracks, 'div', 'playhead');
  const follow = ({ clientX, buttons }: MouseEvent): void => {
    const { left, width } = tracks.getBoundingClientRect();
    if (buttons === 1) pick(indexAt(((clientX - left) / width) * 100 + 0.4));
  };
  tracks.addEventListener('mousedown', follow);
  tracks.addEventListener('mousemove', follow);
  return (index) => {
    place(playhead, xOf(index));
    for (const name of namers) name(index);
  };
}
