import type { Command, Reply } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import { isFunctionTask, isInteractive } from '../../events/request.js';
import type { Fault } from '../../fake-backend/faults.js';
import type { FakeProviderState } from '../../fake-backend/provider-state.js';
import { answer } from '../../fake-backend/world.js';
import { interpret } from '../../machines/interpret.js';
import { cancellation, type Decision, decide } from '../../machines/operator.js';
import { isClosed } from '../../machines/queries.js';
import { callMoves, dueMove, worldCallOf } from './call-moves.js';
import { running } from './canonical.js';
import { functionMoves } from './function-moves.js';
import type { Memo } from './memo.js';
import type { Move } from './move.js';
import { askingMoves, releaseMoves, sessionMoves } from './session-moves.js';
import { altered, providerOf, type System, stepped, withContext, withProvider } from './system.js';
import { now, past } from './time.js';
import { noCreateCanAppear, timeMoves, worldMoves } from './time-moves.js';

const crashes: readonly Fault[] = [{ fault: 'crash-before' }, { fault: 'crash-after' }, { fault: 'late' }];
const lateSuccess: Reply = { kind: 'report', report: { state: 'ended', result: running.result } };
const decisions: readonly Decision[] = [
  { do: 'cleanup' },
  { do: 'resolve-attempt' },
  { do: 'abandon-artifacts' },
  { do: 'write-off', reason: 'the proof' },
];

const noCalls: System['calls'] = {};
const resumed: NewEvent = { type: 'run.resumed', data: { controllerVersion: 'proof' } };

function reached(memo: Memo, fault: Fault, command: Command, provider: FakeProviderState): FakeProviderState {
  return memo.ifNew(provider, answer(provider, worldCallOf(command), fault, now).provider);
}

function steppedAll(system: System, events: readonly NewEvent[]): System[] {
  let current = system;
  return events.map((event) => {
    current = stepped(current, event);
    return current;
  });
}

/**
 * The controller dies, and the calls on their way are all lost, all land, or are all `late`. A late call may land at any
 * later time or never, which covers the cases where some land and some do not.
 */
function crashMoves(system: System, inFlight: readonly Command[], moves: Move[]): void {
  const onTheirWay = inFlight.filter(({ call }) => !(call === 'execute' && system.landed));
  const calls = onTheirWay.map(({ resource, call }) => `${resource}.${call}`);
  for (const fault of onTheirWay.length > 0 ? crashes : crashes.slice(0, 1)) {
    const apply = (): System[] => {
      const reach = (next: System, command: Command): System =>
        withProvider(next, system.memo.of(reached, fault, command, providerOf(next, command.resource)));
      const orphaned = altered(onTheirWay.reduce(reach, system), { calls: noCalls, landed: false });
      return [stepped(orphaned, resumed)];
    };
    moves.push({ region: 'run', kind: 'fault', note: { kind: 'crash', calls, fault }, apply });
  }
}

/** The operator may try any decision whenever a region rests. It is advice only where the record names it. */
function operatorMoves(system: System, moves: Move[]): void {
  const { plan, position } = system.state;
  const { next, cleanup } = system.projection.record;
  const resting = plan.inventory.filter(({ resource }) => position.is(resource, 'resting'));
  if (resting.length === 0 && !position.is('artifacts', 'resting')) return;

  for (const decision of decisions) {
    const named = next.some((step) => step.do === decision.do);
    const changedOwner = (region: string): boolean => providerOf(system, region).created.some(({ foreign }) => foreign);
    const isAdvice =
      decision.do === 'write-off'
        ? named && next.every(({ region }) => cleanup.resources[region]?.foreign && changedOwner(region))
        : named && decision.do !== 'abandon-artifacts';
    const add = (seenBy: System): void => {
      const apply = (): System[] => steppedAll(system, decide(seenBy.state, decision, now));
      moves.push({ region: 'run', kind: isAdvice ? 'advice' : 'choice', note: { kind: 'operator', decision }, apply });
    };
    add(system);
    // Only this decision reads the moment past expiry, so it is tried both before and after it.
    if (
      decision.do === 'resolve-attempt' &&
      resting.every(({ resource }) => noCreateCanAppear(providerOf(system, resource)))
    ) {
      add(withContext(system, { resolvableAt: past }));
    }
  }
}

/** An event that needs no call. A driver takes it at once, in the commit of whatever caused it. */
export function urgentMove(system: System): Move | undefined {
  const due = system.state.due.find(({ command }) => command === undefined);
  return due && dueMove(system, due);
}

/** The first call that one of these regions can send. */
export function sendMove(system: System, isOf: (region: string) => boolean): Move | undefined {
  const due = system.state.due.find(({ region }) => isOf(region));
  return due && dueMove(system, due);
}

/** Every way in which a call in flight can go on. An interactive task's `execute` lasts as long as its function. */
function inFlightMoves(system: System, command: Command, moves: Move[], withFaults: boolean): void {
  const { plan, position } = system.state;
  if (command.call === 'command') return askingMoves(system, command, moves, withFaults);
  if (command.call === 'execute' && system.landed && isInteractive(plan.request) && !position.is('task', 'settled')) {
    functionMoves(system, command, moves, withFaults);
  }
  callMoves(system, command, moves, withFaults);
}

/** What happens next in these regions if nothing goes wrong. */
export function plainMove(system: System, isOf: (region: string) => boolean): Move | undefined {
  const moves: Move[] = [];
  // What a provider does by itself goes first. Otherwise a poll for a slow delete would repeat for ever.
  for (const name in system.world) worldMoves(system, providerOf(system, name), moves);
  const own = moves.find(({ region }) => isOf(region));
  if (own !== undefined) return own;
  const command = Object.values(system.calls).find((call) => call && isOf(call.region));
  if (command === undefined) return sendMove(system, isOf);
  const replies: Move[] = [];
  inFlightMoves(system, command, replies, false);
  return replies[0];
}

/** Everything that can happen next, where nothing is urgent. */
export function movesOf(system: System, withFaults = true): Move[] {
  const { state } = system;
  const moves: Move[] = [];
  const event = (kind: Move['kind'], note: Move['note'], ...events: NewEvent[]): void => {
    moves.push({ region: 'run', kind, note, apply: () => steppedAll(system, events) });
  };
  if (isClosed(state)) {
    const note = { kind: 'operator', decision: { do: 'reconcile-usage' } } as const;
    if (state.position.value.usage === 'released')
      event('choice', note, { type: 'usage.reconciled', data: { billedMicros: 1 } });
    timeMoves(system, moves);
    return moves;
  }

  for (const due of state.due) moves.push(dueMove(system, due));
  const inFlight = Object.values(system.calls).filter((command) => command !== undefined);
  for (const command of inFlight) inFlightMoves(system, command, moves, withFaults);
  if (system.world.host === undefined) releaseMoves(system, moves, withFaults);
  else if (system.side.session) sessionMoves(system, system.side.session, moves, withFaults);
  timeMoves(system, moves);
  operatorMoves(system, moves);
  if (withFaults) crashMoves(system, inFlight, moves);
  const cancel = cancellation(state);
  if (cancel && !state.position.is('task', 'settled')) event('fault', { kind: 'cancel' }, cancel);
  // A later cancel only matters to a retry.
  else if (cancel && (state.plan.request.retry || state.position.value.artifacts === 'stopping'))
    event('choice', { kind: 'due' }, cancel);
  if (isFunctionTask(state.plan.request) && state.position.value.artifacts !== 'waiting') {
    event(
      'choice',
      { kind: 'due' },
      { type: 'task.commandEnded', data: { command: 1, exitCode: 0, signal: null, error: null } },
    );
  }
  // closeout's own driver drops a call that it has timed out, but another driver may pass its reply on.
  if (
    state.position.value.artifacts === 'stopping' &&
    system.calls.task === undefined &&
    !state.context.task.owesLastAsk
  ) {
    event('choice', { kind: 'due' }, interpret(state, { region: 'task', call: 'execute' }, lateSuccess));
  }
  return moves;
}
