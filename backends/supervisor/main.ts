import { Socket } from 'node:net';
import { takeClaim } from './control-folder.js';
import { type Assignment, CLAIM_LOST, ENVELOPE_WRITTEN } from './messages.js';
import { takeOrders } from './orders.js';
import { identify } from './processes.js';
import { readToEnd } from './read-to-end.js';
import { Supervisor } from './supervisor.js';

const containment = process.argv[2] === 'complete' ? 'complete' : 'best-effort';
const starter = new Socket({ fd: 3, allowHalfOpen: true });
let supervisor: Supervisor | undefined;

// With another title, the supervisor survives a task that runs `pkill node`.
process.title = 'closeout-supervisor';
// A broken connection is ignored, so that the supervisor keeps the deadline after the controller has died.
process.stderr.on('error', () => {});
void readToEnd(starter).then((text) => supervise(JSON.parse(text)));

function supervise(assignment: Assignment): void {
  // A stop learns this pid from the claim, so the handlers come first. Unhandled, SIGUSR1 opens Node's debugger.
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => supervisor?.timeline.end('stopped'));
  process.on('SIGUSR1', () => {});
  const self = identify(process.pid);
  if (!self) throw new Error('The process table cannot be read, so a task could not be stopped.');
  if (!takeClaim(assignment.controlDir, self)) process.exit(CLAIM_LOST);
  supervisor = new Supervisor(assignment, self);
  process.on('uncaughtException', (error) => supervisor?.fail(error));
  supervisor.start();
  try {
    if (assignment.phases.length === 0) takeOrders(assignment, supervisor);
  } catch (error) {
    supervisor.fail(error, 'setup-failed');
  }
  // This tells the starter that the task runs.
  starter.destroy();
  supervisor.conclude(containment).then(
    () => process.exit(ENVELOPE_WRITTEN),
    () => process.exit(1),
  );
}
