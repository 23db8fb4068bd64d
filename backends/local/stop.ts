import { readClaim, takeClaim } from '../supervisor/control-folder.js';
import {
  isAlive,
  type ProcessId,
  type ProcessRow,
  processTable,
  readProc,
  sendSignal,
  withDescendants,
} from '../supervisor/processes.js';
import { GRACE_MS, stopTree } from '../supervisor/tree.js';
import { layoutOf } from './layout.js';
import { readPlan, readReport } from './report.js';
import { waitFor } from './wait.js';

/** After this long, a supervisor that was asked to stop is taken to be stuck. */
const SUPERVISOR_WAIT_MS = GRACE_MS + 13_000;

/** Shuts the task out if it has not started. Otherwise ends its whole tree, unless `unstartedOnly`. */
export async function stopTask(
  id: string,
  unstartedOnly: boolean,
  signal: AbortSignal,
): Promise<'shut-out' | 'started'> {
  const { control } = layoutOf(id);
  if (readClaim(control) === undefined) takeClaim(control, 'stop');
  const claim = readClaim(control);
  if (claim === 'stop') return 'shut-out';
  if (unstartedOnly) return 'started';
  if (claim && isAlive(claim)) {
    const askAgain = (): true | undefined => {
      if (!isAlive(claim)) return true;
      // The task may have stopped its supervisor, and may do so again.
      sendSignal(claim.pid, 'SIGCONT');
      return undefined;
    };
    sendSignal(claim.pid, 'SIGTERM');
    await waitFor(askAgain, { folders: [control], waitMs: SUPERVISOR_WAIT_MS, signal });
  }
  if (readReport(control).state === 'ended') return 'started';
  // The subreapers go last, or the children of a process that is killed would escape to init.
  const subreapers = subreapersOf(id).map(({ pid }) => pid);
  await stopTree(() => findTaskProcesses(id).filter((pid) => !subreapers.includes(pid)), 0);
  const survivors = await stopTree(() => findTaskProcesses(id), 0);
  if (survivors > 0)
    throw new Error(`${survivors} of the task's processes cannot be killed: ${findTaskProcesses(id).join(', ')}.`);
  return 'started';
}

export function isRunning(id: string): boolean {
  const { state } = readReport(layoutOf(id).control);
  return state === 'running' || (state === 'invalid' && findTaskProcesses(id).length > 0);
}

function subreapersOf(id: string): ProcessId[] {
  const { control } = layoutOf(id);
  return [readClaim(control), readPlan(control)?.runner].flatMap((subreaper) =>
    subreaper && subreaper !== 'stop' ? subreaper : [],
  );
}

/**
 * The task's processes, found without its supervisor's help: the supervisor and the runner, each known by pid and
 * start; whatever has both a run id and this host's private HOME; and the descendants and groups of all those.
 */
function findTaskProcesses(id: string): number[] {
  const subreapers = subreapersOf(id);
  const home = `HOME=${layoutOf(id).home}`;
  const isMarked = ({ pid }: ProcessRow): boolean => {
    const env = readProc(pid, 'environ')?.split('\0') ?? [];
    return env.includes(home) && env.some((entry) => entry.startsWith('CLOSEOUT_RUN_ID='));
  };
  const isSubreaper = (row: ProcessRow): boolean =>
    subreapers.some(({ pid, start }) => pid === row.pid && start === row.start);
  const table = processTable();
  // The task began in a new session, so its process groups hold no unrelated process.
  const groups = new Set(withDescendants(table, (row) => isSubreaper(row) || isMarked(row)).map(({ group }) => group));
  return withDescendants(table, ({ group }) => groups.has(group)).map(({ pid }) => pid);
}
