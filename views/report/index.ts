import { createHash } from 'node:crypto';
import { Eta } from 'eta';
import script from '#report-script';
import type { RunEvent } from '../../events/event.js';
import { isOpenRun } from '../../projections/queries.js';
import { jobOf } from '../job.js';
import { plain } from '../plain.js';
import * as answers from './answers.js';
import { failureGroupsOf } from './failures.js';
import { keywords, keywordsOf } from './keywords.js';
import { elapsed, marks } from './labels.js';
import { lastLines } from './output.js';
import { pageStyle } from './page-style.js';
import { indexTemplate, pageTemplate, statusTemplate } from './page-template.js';
import { calmOf, cleanupOfAll, problemsOf } from './problems.js';
import { replayStyle } from './replay-style.js';
import { type ReportedRun, type ReportOptions, reportedRuns } from './reported-run.js';
import * as run from './run-template.js';
import { Pool, type Pools, replayOf, type Shared } from './steps.js';
import { commandsOf, phasesOf } from './work.js';

const style = pageStyle + replayStyle;

function policy(): string {
  const only = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  return [
    "default-src 'none'",
    `script-src ${only(script)}`,
    `style-src ${only(style)}`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
}

function render(data: object): string {
  const templates = {
    page: pageTemplate,
    index: indexTemplate,
    status: statusTemplate,
    problem: run.problemTemplate,
    work: run.workTemplate,
    run: run.runTemplate,
    list: run.listTemplate,
    item: run.itemTemplate,
    failureGroup: run.failureGroupTemplate,
    failure: run.failureTemplate,
    moment: run.momentTemplate,
  };
  const eta = new Eta({ autoEscape: true, autoTrim: false, functionHeader: 'const { format } = it;' });
  // Escaping stops markup. `plain` stops a direction mark from making one path read as another.
  const { escapeFunction } = eta.config;
  eta.configure({ escapeFunction: (value) => escapeFunction(plain(String(value))) });
  for (const [name, template] of Object.entries(templates)) {
    // A thousand runs would repeat the indentation, and the lines that hold only code.
    eta.loadTemplate(`@${name}`, template.replace(/\n\s+/g, '\n').replace(/^(<% [^%]*%>)\n/gm, '$1'));
  }
  return eta.render('@page', { ...data, format: { ...answers, elapsed, marks } });
}

/** Stuck runs, then those under way, then the closed ones. */
function groupOf({ record, isStuck }: ReportedRun): number {
  return isStuck ? 0 : isOpenRun(record) ? 1 : 2;
}

/** What the templates show of one run. */
function viewOf(run: ReportedRun, pools: Pools): object {
  const { events, plan, record, output, retry } = run;
  const problems = problemsOf(run);
  const { backend, source, tags, cleanup, task } = record;
  const places = Object.values(cleanup.resources).flatMap(({ id, instance }) => [id, instance]);
  const origin = [source, ...Object.entries(tags).map((tag) => tag.join('='))].filter(Boolean).join(' · ');
  return {
    record,
    retry,
    problems,
    group: groupOf(run),
    status: answers.runStatus(record, run),
    job: jobOf(plan),
    origin,
    calm: calmOf(run),
    answers: answers.answersOf(record, run),
    isPruned: run.isPruned,
    output: output?.length ? lastLines(output) : undefined,
    phases: phasesOf(run),
    commands: commandsOf(run),
    failureGroups: failureGroupsOf(events, record),
    replay: JSON.stringify(replayOf(events, record, pools)),
    states: keywordsOf(run),
    words: [...new Set([origin, backend, record.machine, task.reason, record.phase, ...places])]
      .filter(Boolean)
      .join(' '),
  };
}

/**
 * One self-contained HTML page about these runs, each given as all of its events. It works offline, and loads nothing.
 * Stuck runs come first, then the other open ones, and then the newest.
 */
export function htmlReport(runs: readonly (readonly RunEvent[])[], options: ReportOptions = {}): string {
  const pools: Pools = { texts: new Pool(), regions: new Pool() };
  const requestedAt = ({ record }: ReportedRun): number => Date.parse(record.requestedAt);
  const sorted = reportedRuns(runs, options).sort((a, b) => groupOf(a) - groupOf(b) || requestedAt(b) - requestedAt(a));
  const shown = sorted.map((run) => viewOf(run, pools));
  const shared: Shared = { texts: pools.texts.values, regions: pools.regions.values };
  const { writtenAt = new Date(), damaged = [], olderRuns = 0, advise = String } = options;
  const page = {
    writtenAt: writtenAt.toISOString(),
    damaged,
    olderRuns,
    audit: advise('closeout audit'),
    keywords,
    cleanupAll: cleanupOfAll(sorted),
  };
  return render({ ...page, runs: shown, shared: JSON.stringify(shared), policy: policy(), style, script });
}
