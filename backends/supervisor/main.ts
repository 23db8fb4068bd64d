import { Socket } from 'node:net';
import { takeClaim } from './control.js';
import { jsonLine, onJsonLines } from './json-lines.js';
import { type Answer, type Assignment, CLAIM_LOST, ENVELOPE_WRITTEN, type Order } from './messages.js';
import { identify } from './processes.js';
import { Supervisor } from './supervisor.js';

const LAST_ANSWERS_WAIT_MS = 2000;
const containment = process.argv[2] === 'complete' ? 'complete' : 'best-effort';
// Writes to `process.stdout` block, so a paused controller could hold up the deadline. This socket never blocks.
const controller = new Socket({ fd: 3 });
let supervisor: Supervisor | undefined;

// With another title, the supervisor survives a task that runs `pkill node`.
process.title = 'closeout-supervisor';
// A broken connection is ignored, so that the supervisor keeps the deadline after the controller has died.
for (const stream of [controller, process.stderr]) stream.on('error', () => {});
onJsonLines<Assignment | Order>(controller, (message) => {
  if (!('type' in message)) begin(message);
  else if (supervisor) obey(supervisor, message);
});

function begin(assignment: Assignment): void {
  // A stop learns this pid from the claim, so the handlers come first. Unhandled, SIGUSR1 opens Node's debugger.
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => supervisor?.timeline.end('stopped'));
  process.on('SIGUSR1', () => {});
  const self = identify(process.pid);
  if (!self) throw new Error('The process table cannot be read, so a task could not be stopped.');
  if (!takeClaim(assignment.controlDir, self)) process.exit(CLAIM_LOST);
  supervisor = new Supervisor(assignment);
  process.on('uncaughtException', (error) => supervisor?.fail(error));
  supervisor.start();
  answer({ type: 'started' });
  supervisor.conclude(containment).then(
    () => leave(ENVELOPE_WRITTEN),
    () => leave(1),
  );
}

function obey(running: Supervisor, order: Order): void {
  if (order.type === 'finish') running.finish({ exitCode: order.exitCode, signal: null });
  else if (!running.timeline.isOver()) {
    running.exec(order.command).then(
      (result) => answer({ type: 'exited', id: order.id, ...result }),
      (error: unknown) => running.fail(error),
    );
  }
}

function answer(message: Answer): void {
  if (controller.writable) controller.write(jsonLine(message));
}

function leave(exitCode: number): void {
  if (!controller.writable || controller.writableLength === 0) process.exit(exitCode);
  controller.end(() => process.exit(exitCode));
  setTimeout(() => process.exit(exitCode), LAST_ANSWERS_WAIT_MS);
}
