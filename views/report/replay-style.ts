/** A state's name shows on its bar only where all of it fits. `data-length` counts its letters in twos. */
const fitting = Array.from(
  { length: 14 },
  (_, n) => `@container (min-width: ${n * 2 + 1}ch) { .stay [data-length="${n}"] { display: block } }`,
).join('\n');

/** The timeline, the slider and the chart. */
export const replayStyle = `
.replay:focus-visible { outline: none }
.lanes { padding: 0.6rem 1rem 0.3rem; user-select: none }
.lane-name { position: relative; z-index: 1; width: fit-content; margin: 0.1rem 0; background: var(--card); font-weight: 600 }
.lane-name span { margin-left: 0.6em; color: var(--tone); font-size: 0.8rem }
.track { height: 1.65rem }
.track.crossed { height: 2.3rem }
.tracks, .track, .axis { position: relative }
.tracks { cursor: col-resize }
.stay {
  position: absolute; container-type: inline-size; height: 1.4rem; border-radius: 3px;
  background: var(--wash); color: var(--tone); box-shadow: inset -1px 0 var(--card);
  font-size: 0.72rem; line-height: 1.4rem;
}
.stay span { display: none; padding-left: 0.35rem; white-space: nowrap }
${fitting}
.stay.idle { background: var(--faint); color: var(--soft) }
.stay.settled { font-weight: 600 }
.stay.resting { outline: 1px dashed; outline-offset: -1px; font-weight: 600 }
.cross {
  position: absolute; z-index: 1; top: 1.3rem; width: 0.9rem; margin-left: -0.45rem; border-radius: 50%;
  background: var(--bad); color: var(--card); font: normal 0.65rem/0.9rem sans-serif; text-align: center;
}
.axis { height: 1.4rem; color: var(--soft); font: 0.68rem/1.3rem var(--mono) }
.axis span { position: absolute; padding-left: 0.25rem; border-left: 1px solid var(--line); white-space: nowrap }
.playhead { position: absolute; top: -0.35rem; bottom: 1.4rem; border-left: 2px solid var(--ink); margin-left: -1px }
.playhead::before { content: ""; position: absolute; left: -6px; top: -2px; border: 5px solid transparent; border-top: 6px solid var(--ink) }

.player {
  position: sticky; z-index: 2; top: 0; padding: 0.65rem 1rem;
  border-block: 1px solid var(--line); background: var(--card);
}
.controls { display: flex; align-items: center; gap: 0.4rem; margin-bottom: 0.4rem }
.controls button { min-width: 2rem; height: 2rem; padding: 0 0.6rem }
.controls input { flex: 1; height: 2rem; margin: 0 0.5rem; accent-color: var(--accent) }
.controls span { margin-right: 0.5rem; color: var(--soft); font-variant-numeric: tabular-nums; white-space: nowrap }
.event { max-height: 6em; overflow: auto }
.event > * { margin-right: 0.5em }
[data-field=time] { color: var(--soft); font: 0.93em var(--mono) }
[data-field=moves] { color: var(--accent); font-weight: 600 }
.spoken { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%) }

.chart { display: grid; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: 1rem 0; padding: 0.8rem 0.5rem 0.4rem }
.region { display: grid; grid-row: span 3; grid-template-rows: subgrid; row-gap: 0; text-align: center }
.region figcaption { font-weight: 600 }
.region svg { width: 100%; max-width: 13rem; margin: 0 auto }
.about { min-height: 4.4em; padding: 0.1rem 0.5rem; color: var(--soft); font-size: 0.72rem; line-height: 1.3 }
.state rect { fill: none; stroke: var(--line) }
.state text { fill: var(--soft); font-size: 11.5px; text-anchor: middle }
.state.resting rect { stroke: color-mix(in srgb, var(--soft) 60%, transparent); stroke-dasharray: 3 2.5 }
.state.seen rect { fill: var(--accent-wash); stroke: var(--accent) }
.state.seen text { fill: var(--ink) }
.state.now rect { fill: var(--tone); stroke: var(--tone); stroke-width: 2 }
.state.now text { fill: var(--card); font-weight: 700 }
.move { fill: none; stroke: var(--accent); stroke-width: 1.3; stroke-linecap: round; stroke-linejoin: round }
.move.later { display: none }
.move.fresh { stroke: var(--ink); stroke-width: 2.4 }
.key { padding: 0 1rem 0.7rem; color: var(--soft); font-size: 0.75rem }
.log { border-top: 1px solid var(--line) }
.log summary { padding: 0.55rem 1rem }
.log pre { max-height: 28rem; padding: 0 1rem 0.75rem; overflow: auto; font-size: 0.78rem }

@media (max-width: 62rem) {
  .lanes { padding-inline: 0.6rem }
  .player { padding-inline: 0.6rem }
  .controls { flex-wrap: wrap }
  .controls input { order: -1; flex-basis: 100%; margin: 0 }
  .controls span { flex: 1; text-align: center }
  .controls button { min-width: 2.75rem; height: 2.5rem }
  .player .meaning { min-height: 2.9em }
  .chart { padding-inline: 0 }
  .about { min-height: 5.6em }
}
@media (forced-colors: active) {
  .stay, .status { outline: 1px solid; outline-offset: -1px }
  .chart svg { forced-color-adjust: none; background: var(--card) }
}
`;
