import type { Plan } from '../../events/request.js';
import type { RunRecord } from '../../projections/record.js';
import { jobOf, phaseLine, shellWord } from '../../views/job.js';
import { plain } from '../../views/plain.js';
import { duration, shortened, table, time } from './words.js';

/** A script can fill a screen, and would push the outcome off it. `--json` has the whole. */
const longestCommand = 2000;

/** The tags as `--tag` takes them. */
export function tagWords({ tags }: RunRecord): string {
  return Object.entries(tags)
    .map(([name, value]) => shellWord(`${name}=${value}`))
    .join(' ');
}

/** Each phase with its command and its time. Times come with the task's report, so a running task has none. */
function phaseRows({ request }: Plan, { task }: RunRecord): string[] {
  const rows = request.phases.map((phase) => {
    const began = task.phases.find(({ name }) => name === phase.name);
    const took = began ? duration(began.durationMs) : task.phases.length > 0 ? 'not run' : '';
    const ending = phase.name !== task.failedPhase ? '' : task.reason === 'timeout' ? ', timed out' : ', failed';
    return [plain(phase.name), took + ending, shortened(phaseLine(phase), longestCommand)];
  });
  return table(rows.some(([, took]) => took) ? rows : rows.map((row) => row.toSpliced(1, 1)));
}

function times({ requestedAt, task }: RunRecord): string {
  const after = (at: string): string => duration(Math.max(0, Date.parse(at) - Date.parse(requestedAt)));
  const { createdAt, completedAt } = task.readiness;
  const steps = [
    createdAt && `host made after ${after(createdAt)}`,
    task.startedAt && `task started after ${after(task.startedAt)}`,
    completedAt && `ended after ${after(completedAt)}`,
  ].filter(Boolean);
  return [time(requestedAt), steps.join(', ')].filter(Boolean).join('; ');
}

/** Which job a run is. */
export function jobLines(plan: Plan, record: RunRecord): string[] {
  const { phases } = plan.request;
  const job = phases.some(({ name }) => name !== 'task')
    ? phaseRows(plan, record).map((row, at) => [at === 0 ? 'phases' : '', row])
    : [['command', shortened(jobOf(plan), longestCommand)]];
  const facts = [
    ['backend', plain(record.backend)],
    ['machine', plain(record.machine ?? '')],
    ['source', plain(record.source ?? '')],
    ['tags', tagWords(record)],
    ['requested', times(record)],
  ];
  return table([...job, ...facts.filter(([, text]) => text)]).map((row) => `  ${row}`);
}
