// What broke in a run, and what to do about it. The page opens with these.

import { itemsAndCheckpoint } from '../../projections/artifacts.js';
import { type Cause, causeWords, presentCause, taskCause } from '../../projections/cause.js';
import { configFlag } from '../../projections/next-steps.js';
import { hasFailedTask, isOpenResource, isOpenRun } from '../../projections/queries.js';
import type { ResourceRecord } from '../../projections/record.js';
import { phaseLine } from '../job.js';
import { lateReportNote } from '../late-report.js';
import { count, duration, lastRead, moment, resourceCause, runStatus, shortened, words } from './answers.js';
import type { Tone } from './labels.js';
import type { ReportedRun } from './reported-run.js';
import { commandsOf } from './work.js';

/** One line of evidence. `code` is users' or providers' text, and `note` is closeout's. */
interface Evidence {
  readonly label: string;
  readonly code?: string | null;
  readonly note?: string | null;
  /** A run's row shows it too. */
  readonly isCause?: boolean;
}

interface Advice {
  readonly why: string;
  readonly command?: string;
}

export interface Problem {
  readonly tone: Tone;
  readonly title: string;
  /** The cause comes first, where there is one. */
  readonly evidence: readonly Evidence[];
  readonly advice: readonly Advice[];
  readonly showsOutput?: boolean;
}

type Maybe<Item> = Item | false | '' | null | undefined;
const given = <Item>(...items: Maybe<Item>[]): Item[] => items.filter(Boolean) as Item[];
const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

/** A command about a run, which finds its store, and with `reaches` its backend too. */
function closeout({ record, plan, advise }: ReportedRun, verb: string, { reaches = false, more = '' } = {}): string {
  return advise(`closeout ${verb} ${record.runId}${more}${reaches ? configFlag(plan) : ''}`);
}

function caused(cause: Cause | undefined, otherwise: string | null = null): Maybe<Evidence> {
  if (cause === undefined) return otherwise && { label: 'Cause', code: shortened(otherwise, 400), isCause: true };
  return { label: 'Cause', code: shortened(causeWords(cause), 400), note: `at ${moment(cause.at)}`, isCause: true };
}

function whereIs(label: string, { id, name, scope, instance }: ResourceRecord): Evidence {
  const place = `in ${scope}${instance === null ? '' : `, on ${instance}`}`;
  return { label, code: id ?? name, note: id === null ? `by name, since no id is known, ${place}` : place };
}

function nextFor({ record, advise }: ReportedRun, region: string, cause: Cause | undefined): Advice[] {
  return record.next
    .filter((step) => step.region === region)
    .map(({ do: action, command, why, notBefore }, at) => {
      // A refusal does not pass by itself, as an outage does.
      const first = cause?.kind === 'refused' ? 'mend the cause, and then ' : '';
      const lead = action === 'write-off' ? 'or write it off: ' : at > 0 ? 'or ' : first;
      const when = notBefore === null ? '' : `, but not before ${moment(notBefore)}`;
      return { why: sentence(lead + why + when), command: advise(command) };
    });
}

function leakTitle(name: string, { status, foreign, baseline, id, lastSeen }: ResourceRecord): string {
  if (status === 'written-off') return `The ${name} was written off, and may still exist`;
  if (foreign) return `The ${name} has another owner now`;
  if (baseline !== null) return `The ${name} is not known to be restored`;
  if (id === null) return `The ${name} may have been created, and has not been found`;
  return lastSeen === 'present' ? `The ${name} was not removed` : `The ${name} may still exist`;
}

function resourceProblem(run: ReportedRun, name: string, resource: ResourceRecord): Maybe<Problem> {
  const { status, resting, detail, manualRestore } = resource;
  const cause = resourceCause(name, resource);
  const [where, read] = [whereIs('Resource', resource), { label: 'Last read', note: lastRead(resource) }];
  const byHand = manualRestore !== null && { why: 'Or restore it by hand.', command: manualRestore };
  const title = leakTitle(name, resource);
  if (status === 'written-off') {
    const advice = given<Advice>({ why: 'closeout will do no more, so check with its provider.' }, byHand);
    return { tone: 'warn', title, evidence: [{ label: 'Reason', code: detail, isCause: true }, where, read], advice };
  }
  if (resting) {
    // The title says all there is of one that has another owner.
    const evidence = given<Evidence>(!resource.foreign && caused(cause, detail), where, read);
    return { tone: 'warn', title, evidence, advice: given<Advice>(...nextFor(run, name, cause), byHand) };
  }
  if (cause === undefined || !isOpenResource(resource) || run.isStuck) return undefined;
  return {
    tone: 'warn',
    title: `A call for the ${name} has failed`,
    evidence: given(caused(cause), where, read),
    advice: [{ why: 'closeout has not given up on it. See how it stands now.', command: closeout(run, 'show') }],
  };
}

function heldProblem(run: ReportedRun): Maybe<Problem> {
  const { artifacts, cleanup } = run.record;
  if (!artifacts.held) return undefined;
  const cause = presentCause('artifacts', artifacts.errors);
  return {
    tone: 'warn',
    title: 'The artifacts could not be saved, so the host is kept',
    evidence: given(caused(cause), cleanup.resources.host && whereIs('Resource', cleanup.resources.host)),
    advice: nextFor(run, 'artifacts', cause),
  };
}

function driverProblem(run: ReportedRun): Maybe<Problem> {
  const { phase, task, cleanup, machine, updatedAt } = run.record;
  if (!run.isStuck || phase === 'needs-reconciliation') return undefined;
  const open = Object.entries(cleanup.resources).filter(([, one]) => isOpenResource(one) && !one.resting);
  const [cause] = open.flatMap(([name, resource]) => resourceCause(name, resource) ?? []);
  const instance = open.map(([, resource]) => resource.instance).find(Boolean);
  const mayRun = task.outcome === null && task.startedAt !== null && !task.parked;
  const [title, why] = run.isQueued
    ? ['No worker began this run in time', 'Close it, and check that a worker serves its backend.']
    : task.parked
      ? ['It is idle, cancelled or past its deadline, and nothing has ended it', 'End it, and remove what it holds.']
      : [
          `Nothing drives this run: its ${machine ? `worker on ${machine}` : 'driver'} died or left`,
          'Take it over, and remove what it holds.',
        ];
  return {
    tone: 'warn',
    title,
    evidence: given<Evidence>(
      cause && { ...(caused(cause) as Evidence), label: 'Last error' },
      ...open.map(([name, resource]) => whereIs(`Open ${name}`, resource)),
      { label: 'Last event', note: moment(updatedAt) },
    ),
    advice: given<Advice>(
      {
        why: given(
          why,
          instance && `Run this where ${instance} answers.`,
          machine && `It began on ${machine}, where a worker or this command can go on with it.`,
          mayRun && 'It waits for a task that still runs.',
        ).join(' '),
        command: closeout(run, 'cleanup', { reaches: true }),
      },
      mayRun && { why: 'Or stop the task first.', command: closeout(run, 'cancel', { reaches: true }) },
    ),
  };
}

function taskTitle({ record: { task, deadlineMs }, plan: { request }, hasHost }: ReportedRun): string {
  const at = request.phases.findIndex(({ name }) => name === task.failedPhase);
  const inPhase = at >= 0 && request.phases.length > 1;
  const whole = hasHost ? (request.session ? 'The session' : 'The task') : 'The use of the resources';
  const subject = inPhase ? `Phase ${task.failedPhase} (${at + 1} of ${request.phases.length})` : whole;
  switch (task.reason) {
    case 'exit-code':
      if (task.threw) return "The task's function threw";
      return `${subject} ${request.phases.length === 0 ? 'ended' : 'failed'} with exit ${task.exitCode}`;
    case 'timeout':
      return `${subject} timed out, at the deadline of ${duration(deadlineMs)}`;
    case 'killed':
      if (task.outOfMemory) return `${subject} had a process killed: out of memory`;
      return `${subject} was killed${task.signal === null ? '' : ` by ${task.signal}`}`;
    case 'integrity':
      return 'A pinned asset changed while the task ran';
    case 'sandbox-unavailable':
      return `${whole} never started`;
    case 'platform-loss':
      return 'The platform lost the task, so its outcome is unknown';
    case 'no-report':
      return 'The host gave no report, so the outcome is unknown';
    case 'idle':
    case null:
      return `${whole} was cancelled`;
  }
}

/** What to change before the task is run again, where the record shows it. */
function remedy(run: ReportedRun): Maybe<Advice> {
  const { retry, record } = run;
  const { reason, outOfMemory, outcome } = record.task;
  if (retry !== undefined) {
    const why = `It was retried as ${retry.runId} (${runStatus(retry).text}).`;
    return { why, command: closeout({ ...run, record: retry }, 'show') };
  }
  if (reason === 'sandbox-unavailable') return { why: 'Nothing of the task ran. Run it again once the cause is gone.' };
  if (outcome === 'unresolved') return { why: 'It may have done all or part of its work. Check before you repeat it.' };
  if (reason === 'timeout') return { why: 'If it only needs more time, run it again with a longer deadline.' };
  return outOfMemory && { why: 'If it only needs more memory, run it again with a higher limit.' };
}

/** The ways to what a task left: its output, its files and its workspace. */
function leftovers(run: ReportedRun): Advice[] {
  const { plan, record, output, isPruned, hasHost } = run;
  const { task, artifacts, runId } = record;
  if (task.startedAt === null || task.reason === 'sandbox-unavailable') return [];
  if (!hasHost)
    return [{ why: 'closeout ran no command. Look in the logs of the program that acquired the resources.' }];
  if (isPruned) return [{ why: 'Its files are no longer in the store: they were pruned, or are under other --blobs.' }];
  const saved = artifacts.items.filter(({ status }) => status === 'collected').length;
  const logs = { why: output ? 'Read all of the kept output.' : 'Read its output.', command: closeout(run, 'logs') };
  return given<Advice>(
    output === null || plan.request.maxOutputBytes === 0 ? { why: 'The store has no output of it.' } : logs,
    saved > 0 && {
      why: `Copy out the ${saved === 1 ? 'saved file' : count(saved, 'saved file')}.`,
      command: closeout(run, 'artifacts', { more: ` --out ${runId}-files` }),
    },
    artifacts.checkpoint?.status === 'collected' && {
      why: 'Open a shell in a copy of its workspace.',
      command: closeout(run, 'shell', { reaches: true }),
    },
  );
}

function taskProblem(run: ReportedRun): Maybe<Problem> {
  const { record, plan } = run;
  const { task } = record;
  if (!hasFailedTask(record)) return undefined;
  const { phases } = plan.request;
  const phase = phases.find(({ name }) => name === task.failedPhase);
  const command = commandsOf(run).findLast(({ status }) => status.tone !== 'good' && status.text !== 'spawned');
  const cause = taskCause(record);
  const late = lateReportNote(task);
  const steps = run.retry ? [remedy(run), ...leftovers(run)] : [...leftovers(run), remedy(run)];
  return {
    tone: task.outcome === 'failure' ? 'bad' : 'warn',
    title: taskTitle(run),
    evidence: given<Evidence>(
      caused(
        undefined,
        given(task.detail && shortened(task.detail, cause ? 200 : 400), cause && causeWords(cause)).join('; '),
      ),
      phase && { label: 'Command', code: shortened(phaseLine(phase), 300) },
      command && {
        label: command.status.tone === 'open' ? 'Unfinished' : 'Last to fail',
        code: shortened(command.line, 300),
        note: command.status.text,
      },
      task.result !== null && { label: 'Result', code: shortened(JSON.stringify(task.result), 300) },
      late && { label: 'Since then', note: late },
    ),
    advice: given(...steps),
    showsOutput: true,
  };
}

function missingProblem(run: ReportedRun): Maybe<Problem> {
  const { artifacts, task } = run.record;
  const missing = itemsAndCheckpoint(artifacts).filter(
    ({ required, status, reason }) => required && status === 'missing' && reason !== 'not-run',
  );
  if (missing.length === 0 || task.outcome === 'cancelled') return undefined;
  const reasons = new Set(missing.map(({ reason }) => reason));
  const advice = given<Advice>(
    reasons.has('not-found') && {
      why: hasFailedTask(run.record)
        ? 'The task may have ended before it wrote that.'
        : 'Check that the task writes each path, inside its workspace.',
    },
    reasons.has('too-large') && { why: 'Save less, or raise the limit with one of the --max flags.' },
    { why: 'List every artifact, with its status.', command: closeout(run, 'artifacts') },
  );
  return {
    tone: 'bad',
    title: `${count(missing.length, 'required artifact')} ${missing.length === 1 ? 'was' : 'were'} not saved`,
    evidence: missing.slice(0, 3).map((item) => ({
      label: sentence(words(item.reason ?? item.status)).slice(0, -1),
      code: item === artifacts.checkpoint ? '(checkpoint)' : shortened(item.path, 300),
      note: item.detail && shortened(item.detail, 300),
    })),
    advice: hasFailedTask(run.record) ? advice : [...advice.slice(0, -1), ...leftovers(run)],
  };
}

/** What is still open comes first, since it costs money until someone acts. */
export function problemsOf(run: ReportedRun): Problem[] {
  const resources = Object.entries(run.record.cleanup.resources);
  return given(
    driverProblem(run),
    heldProblem(run),
    ...resources.map(([name, resource]) => resourceProblem(run, name, resource)),
    taskProblem(run),
    missingProblem(run),
  );
}

/** How a run stands in which nothing broke. */
export function calmOf(run: ReportedRun): Advice {
  const { task, updatedAt } = run.record;
  if (!isOpenRun(run.record)) {
    const ending = task.reason === 'idle' ? 'It was ended for being idle.' : 'It was cancelled.';
    return { why: `${task.outcome === 'cancelled' ? ending : 'It passed.'} Nothing is left to clean up.` };
  }
  if (task.parked && run.hasHost)
    return { why: 'The session is open. To end it:', command: closeout(run, 'finish', { reaches: true }) };
  const state = task.parked ? 'Its resources were in use' : run.isQueued ? 'It was queued' : 'It was under way';
  return { why: `${state} at ${moment(updatedAt)}. See how it stands now:`, command: closeout(run, 'show') };
}

/** The one command that tries every stuck run again. There is none if they need different configs. */
export function cleanupOfAll(runs: readonly ReportedRun[]): string | undefined {
  const stuck = runs.filter(({ isStuck }) => isStuck);
  const [config = '', another] = new Set(stuck.map(({ plan }) => configFlag(plan)).filter(Boolean));
  return another === undefined ? stuck[0]?.advise(`closeout cleanup${config}`) : undefined;
}
