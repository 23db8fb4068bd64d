import { createHash } from 'node:crypto';
import { Eta } from 'eta';
import script from '#report-script';
import type { RunEvent } from '../../events/event.js';
import { recordOf } from '../../projections/completion.js';
import { planOf } from '../../projections/projection.js';
import type { RunRecord } from '../../projections/record.js';
import { plain } from '../plain.js';
import * as answers from './answers.js';
import { failureGroupsOf } from './failures.js';
import { elapsed, marks } from './labels.js';
import { pageStyle } from './page-style.js';
import { pageTemplate, statusTemplate } from './page-template.js';
import { replayStyle } from './replay-style.js';
import * as run from './run-template.js';
import { Pool, type Pools, replayOf, type Shared } from './steps.js';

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
    status: statusTemplate,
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

/** Runs that need someone, then those under way, then the closed ones. */
function urgency(record: RunRecord): number {
  return Number(answers.isOpen(record)) + Number(record.next.length > 0);
}

function commandsOf(events: readonly RunEvent[]): string {
  const { phases } = planOf(events).request;
  const quoted = (argument: string): string => (/^\S+$/.test(argument) ? argument : `'${argument}'`);
  const text = phases.map(({ argv }) => argv.map(quoted).join(' ')).join('; ') || 'interactive';
  return text.length > 300 ? `${text.slice(0, 300)}…` : text;
}

/**
 * One self-contained HTML page about these runs, each given as all of its events. It works offline, and loads nothing.
 * Open runs come first, and then the newest.
 */
export function htmlReport(runs: readonly (readonly RunEvent[])[]): string {
  const pools: Pools = { texts: new Pool(), regions: new Pool() };
  const shown = runs
    .map((events) => ({ events, record: recordOf(events) }))
    .sort(
      ({ record: a }, { record: b }) =>
        urgency(b) - urgency(a) || Date.parse(b.requestedAt) - Date.parse(a.requestedAt),
    )
    .map(({ events, record }) => ({
      record,
      status: answers.runStatus(record),
      answers: answers.answersOf(record),
      commands: commandsOf(events),
      failureGroups: failureGroupsOf(events, record),
      replay: JSON.stringify(replayOf(events, record, pools)),
    }));
  const shared: Shared = { texts: pools.texts.values, regions: pools.regions.values };
  return render({ runs: shown, shared: JSON.stringify(shared), policy: policy(), style, script });
}
