import { Eta } from 'eta';
import type { RunEvent } from '../../events/event.js';
import { recordOf } from '../../projections/completion.js';
import { answersOf, isOpen } from './answers.js';

const page = `<!doctype html><html lang="en"><meta charset="utf-8"><title>closeout report</title>
<% for (const { runId, answers } of it.runs) { %><h2><%= runId %></h2><ul>
<% for (const { title, text, detail } of answers) { %><li><%= title %>: <%= text %>, <%= detail %></li><% } %>
</ul><% } %></html>`;

/** One self-contained page about these runs, each given as its events. Open runs come first. */
export function htmlReport(runs: readonly (readonly RunEvent[])[]): string {
  const records = runs.map(recordOf).sort((a, b) => Number(isOpen(b)) - Number(isOpen(a)));
  return new Eta().renderString(page, { runs: records.map((run) => ({ runId: run.runId, answers: answersOf(run) })) });
}
