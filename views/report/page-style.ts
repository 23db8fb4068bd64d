/** The colours, and everything that needs no script. A tone's class sets `--tone` and `--wash` for what it holds. */
export const pageStyle = `
:root {
  --page: #f5f6f8; --card: #fff; --ink: #171c24; --soft: #566070; --line: #dde1e8; --faint: #eef0f4;
  --accent: #2456d6; --accent-wash: #e3ebfd; --good: #11733b; --good-wash: #dff4e6;
  --bad: #bd2130; --bad-wash: #fde7e8; --warn: #855400; --warn-wash: #fdf0cf;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1117; --card: #171c25; --ink: #e7ebf2; --soft: #9da8b8; --line: #2e3643; --faint: #202733;
    --accent: #86adff; --accent-wash: #21335a; --good: #63d68e; --good-wash: #153726;
    --bad: #ff9096; --bad-wash: #451d23; --warn: #f2c25c; --warn-wash: #3b2e11;
  }
}
.good { --tone: var(--good); --wash: var(--good-wash) }
.bad { --tone: var(--bad); --wash: var(--bad-wash) }
.warn { --tone: var(--warn); --wash: var(--warn-wash) }
.open { --tone: var(--soft); --wash: var(--faint) }
.busy { --tone: var(--accent); --wash: var(--accent-wash) }

* { box-sizing: border-box; margin: 0; min-width: 0 }
[hidden] { display: none !important }
body {
  background: var(--page); color: var(--ink); overflow-wrap: anywhere;
  font: 0.875rem/1.45 ui-sans-serif, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif;
}
main { max-width: 78rem; margin: auto; padding: 1.75rem 2rem 3rem }
h1 { font-size: 1.6rem; line-height: 1.3; letter-spacing: -0.01em }
h1 .status { font-size: 0.9rem; letter-spacing: 0; vertical-align: 0.25em; margin-left: 0.4em; padding: 0.2em 0.8em }
h2, h3 { font-size: 0.95rem; margin-bottom: 0.5rem }
section { margin-top: 1.4rem }
ul { list-style: none; padding: 0 }
code, pre { font-family: var(--mono); font-size: 0.93em }
summary { cursor: pointer }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px }
button, input[type=search] {
  font: inherit; color: inherit; background: var(--card); border: 1px solid var(--line); border-radius: 6px;
}
button { cursor: pointer; flex: none; min-height: 1.5rem; padding: 0 0.5rem }
button:hover { border-color: var(--accent); color: var(--accent) }
button[data-step] { font: 0.75rem var(--mono) }
.brand { color: var(--soft); font-size: 0.8rem }
.brand b { margin-right: 0.5em }
a { color: var(--accent) }
.brand b, .label, .answers dt { color: var(--soft); font-size: 0.72rem; font-weight: 600; letter-spacing: 0.07em; text-transform: uppercase }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px }
.meaning { color: var(--soft) }
.status {
  display: inline-block; justify-self: start; padding: 0.05em 0.65em; border-radius: 1em;
  background: var(--wash); color: var(--tone); font-size: 0.8rem; font-weight: 600;
}

.facts { display: flex; flex-wrap: wrap; gap: 0.1rem 1.4rem; margin-top: 0.8rem }
.facts dt, .facts dd { display: inline }
.facts dt { color: var(--soft); margin-right: 0.4em }
.answers { display: grid; grid-template-columns: repeat(4, 1fr); gap: 0.75rem; margin-top: 0.75rem }
.answers .card { padding: 0.8rem 1rem; color: var(--soft) }
.answers .bad, .answers .warn { border-color: var(--tone) }
.answer { display: flex; align-items: center; gap: 0.5rem; margin: 0.2rem 0; color: var(--ink); font-size: 1.25rem; font-weight: 600 }
.answer b, .problem :is(h2, h3) b {
  flex: none; width: 1.5rem; border-radius: 50%; background: var(--tone); color: var(--card);
  font-size: 0.85rem; line-height: 1.5rem; text-align: center;
}
.job { margin-top: 0.2rem }
.job small, .about-run small { display: inline-block; color: var(--soft); font-size: 0.8rem }
.job code, .about-run code { margin-right: 0.6em }
.calm { margin-top: 0.75rem; padding: 0.7rem 1rem }
.problem { display: grid; grid-template-columns: 3fr 2fr; margin-top: 0.75rem; border-color: var(--tone); border-left-width: 5px }
.problem > div { padding: 0.85rem 1.1rem }
.problem :is(h2, h3) { display: flex; align-items: start; gap: 0.5rem; margin: 0.3rem 0 0.5rem; font-size: 1.2rem; line-height: 1.5rem }
.evidence { display: grid; grid-template-columns: fit-content(30%) 1fr; align-items: baseline; gap: 0.25rem 0.9rem }
.evidence dt, .evidence code + span { color: var(--soft) }
.evidence code + span { display: block; font-size: 0.8rem }
.advice { border-left: 1px solid var(--line) }
.advice p + p { margin-top: 0.45rem }
.advice .command { display: block; margin-top: 0.15rem }
.command { display: inline-block; padding: 0.3rem 0.6rem; border-radius: 6px; background: var(--faint); color: var(--ink); user-select: all }
.job code, .command, .evidence code, .rows code, .about-run code { white-space: pre-wrap }
.output { grid-column: 1 / -1; border-top: 1px solid var(--line) }
/* A reversed column starts scrolled to its end, with no script. */
.output div { display: flex; flex-direction: column-reverse; max-height: 16rem; margin-top: 0.35rem; overflow: auto; border-radius: 6px; background: var(--faint) }
.output pre { padding: 0.6rem 0.75rem; font-size: 0.8rem; white-space: pre-wrap }

.trouble { display: grid; grid-template-columns: 5.5rem 3fr 2fr; gap: 0.5rem 0; padding: 0.75rem 1rem }
.trouble + .trouble, .rows li + li, .rows + .more { border-top: 1px solid var(--line) }
.trouble p b { color: var(--tone); margin-right: 0.2em }
.trouble .meaning { margin-bottom: 0.3rem }
.failures > li + li, .failures + .more { margin-top: 0.7rem }
.resolution { margin-left: 1rem; padding-left: 1rem; border-left: 3px solid var(--tone) }
.moments { display: flex; flex-wrap: wrap; gap: 0.3rem }
.more > summary { color: var(--soft); padding: 0.25rem 0 }
.rows + .more > summary { padding: 0.55rem 1rem }
.rows li { display: grid; grid-template-columns: 4.75rem 10.5rem 3fr 2fr; align-items: baseline; gap: 0.2rem 0.75rem; padding: 0.55rem 1rem }
.files .rows li { grid-template-columns: 2fr 9rem 1fr 30rem }
.rows small { display: block; color: var(--soft) }
.rows li > :nth-child(4) { color: var(--soft) }
.files .rows li > :nth-child(4) { font-size: 0.75rem }

.work .rows li { grid-template-columns: 6.5rem 8.5rem 1fr minmax(5rem, auto) }
.work .rows button { justify-self: start }
.work .rows li > :last-child { max-width: 22rem; text-align: right }

.left-out, .all-stuck { color: var(--soft) }
.all-stuck { margin-bottom: 0.6rem }
.all-stuck .command { background: var(--card) }
search { display: flex; flex-wrap: wrap; align-items: center; gap: 0.4rem; margin-top: 0.75rem; color: var(--soft) }
search button { padding: 0.3rem 0.7rem; border-radius: 1rem; color: var(--ink) }
search [aria-pressed=true] { border-color: var(--accent); background: var(--accent-wash) }
input[type=search] { width: 20rem; margin-right: 0.4rem; padding: 0.45rem 0.7rem; color: var(--ink) }
details.run { margin-top: 0.35rem; border: 1px solid var(--line); border-radius: 10px }
details.run:not([open]) { content-visibility: auto; contain-intrinsic-height: auto 2.6rem }
details.run > summary {
  display: grid; grid-template-columns: 0.6rem 11rem 10.5rem 1fr 9.5rem; align-items: baseline; gap: 0.3rem 0.75rem;
  padding: 0.55rem 1rem; border-radius: 9px; background: var(--card); outline-offset: -2px;
}
details.run > summary::before { content: "▸" / ""; color: var(--soft) }
details.run[open] > summary::before { content: "▾" / "" }
details.run > summary:hover { box-shadow: inset 0 0 0 1px var(--accent) }
summary > code { font-weight: 600 }
summary time { color: var(--soft); font-size: 0.75rem }
.reason { display: block; color: var(--soft) }
.reason b { color: var(--tone); font-weight: 600 }
.body { padding: 0 1rem 1rem }

@media (max-width: 62rem) {
  main { padding: 1.1rem 0.75rem 2rem }
  .answers { grid-template-columns: 1fr 1fr; gap: 0.5rem }
  .answers .card { padding: 0.7rem 0.75rem }
  .answer { font-size: 1.05rem }
  h1 { font-size: 1.3rem }
  .problem, .trouble { grid-template-columns: 1fr }
  .problem > div { padding: 0.7rem 0.8rem }
  .problem :is(h2, h3) { font-size: 1.05rem }
  .advice { border-left: 0; border-top: 1px solid var(--line) }
  .resolution { margin-left: 0; padding-left: 0.75rem }
  .rows li, .files .rows li, .work .rows li { grid-template-columns: 1fr auto }
  .work .rows li > :last-child { text-align: left }
  .rows li > :empty { display: none }
  .rows li > :nth-child(n + 3) { grid-column: 1 / -1 }
  details.run > summary { position: relative; grid-template-columns: 1fr auto; padding-left: 1.6rem }
  details.run > summary::before { position: absolute; left: 0.6rem; top: 0.5rem }
  summary time, .about-run { grid-column: 1 / -1 }
  input[type=search] { width: 100%; margin: 0; font-size: 1rem }
  .body { padding: 0 0.4rem 0.4rem }
}
`;
