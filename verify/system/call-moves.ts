import { type Command, changesWorld, type FileReply, type Reply } from '../../events/command.js';
import { isInteractive } from '../../events/request.js';
import { type Fault, faultFits } from '../../fake-backend/faults.js';
import {
  type Answer,
  changed,
  type FakeProviderState,
  targetOf,
  type WorldCall,
} from '../../fake-backend/provider-state.js';
import { answer } from '../../fake-backend/world.js';
import { type FakeTask, startProcess } from '../../fake-backend/world-host.js';
import { fakeInstance, otherFakeInstance } from '../../fake-backend/world-provider.js';
import type { Due } from '../../machines/due.js';
import { interpret } from '../../machines/interpret.js';
import { misdirectedCreate, needsInstance } from '../../machines/resource/instance.js';
import { intents } from '../invariants.js';
import { running } from './canonical.js';
import type { Memo } from './memo.js';
import { artifacts, deadlineMs, files, maxBytes } from './model.js';
import type { Move } from './move.js';
import type { Exchange } from './state-node.js';
import { altered, providerOf, type System, stepped, withCall, withProvider } from './system.js';
import { now } from './time.js';

/**
 * To the core, `busy` and a short rate limit are `unavailable` with a delay, and `hang` is `response-lost`. Crashes and
 * cancellation are moves of their own.
 */
const faults: readonly Fault[] = [
  { fault: 'unavailable' },
  { fault: 'refused' },
  { fault: 'request-lost' },
  { fault: 'response-lost' },
  { fault: 'late', ms: 600_000 },
  { fault: 'rate-limited', ms: 3_600_000 },
  { fault: 'incomplete' },
  { fault: 'stale-revision' },
  { fault: 'ignored' },
  { fault: 'slow', ms: 120_000 },
  { fault: 'vanished' },
  { fault: 'relabelled' },
  { fault: 'mismatch' },
  { fault: 'corrupt' },
  { fault: 'skipped' },
  { fault: 'other-instance' },
];

/** The ways in which a task can end. The first is a plain pass, and each other counts as a fault. */
const endings: readonly FakeTask[] = [
  {},
  { exitCode: 1 },
  { signal: 'SIGKILL', exitCode: 0 },
  { durationMs: deadlineMs },
  { outOfMemory: true },
  { integrityFailed: true },
  { exitCode: null },
  { durationMs: 2 * deadlineMs },
  { durationMs: deadlineMs + 5000, overruns: true },
];

/** How an interactive task can end by itself, before its host is told to end it. */
export const unbiddenEndings: readonly FakeTask[] = [
  { durationMs: 2 * deadlineMs },
  { signal: 'SIGKILL' },
  { exitCode: 0 },
];

/** What can befall a call that an interactive task or a session makes to its host. */
export const sessionFaults: readonly Fault[] = [
  { fault: 'unavailable' },
  { fault: 'rate-limited', ms: 3_600_000 },
  { fault: 'vanished' },
];

const oddFiles: Partial<Record<Command['call'], readonly FakeTask[]>> = {
  listFiles: [{ files: {} }, { files: { ...files, 'report.json': { symlink: '/' } } }],
  readFile: [{ bytes: maxBytes + 1 }, 'unexpected'].map((file) => ({
    files: { 'report.json': file, 'extra.log': file },
  })),
};

const start = (): typeof running => running;
const matchers = artifacts.map(
  ({ path }) =>
    (other: string): boolean =>
      other === path,
);

export function worldCallOf(command: Command): WorldCall {
  if (command.call === 'list') return { call: 'list', name: command.intent.name, labels: command.intent.labels };
  if (command.call === 'execute') return { call: 'execute', id: command.id, start };
  if (command.call === 'listFiles') return { call: 'listFiles', id: command.id, matchers };
  if (command.call === 'readFiles') return { call: 'readFiles', id: command.id, path: '', maxBytes: 0 };
  if (command.call === 'command') return { call: 'report', id: command.id, waitMs: 0 };
  return command as WorldCall;
}

/** The host's state, with its task ended as `task` says. */
export function scripted(provider: FakeProviderState, call: WorldCall, task: FakeTask | undefined): FakeProviderState {
  const target = targetOf(provider, call);
  if (task === undefined || !target?.process) return provider;
  return changed(provider, target, { process: { ...startProcess({ files, ...task }, deadlineMs, now), endsAt: now } });
}

/** What the driver makes of an answer where the resource is bound to an instance: it asks which one answers, too. */
function answerBound(provider: FakeProviderState, command: Command, call: WorldCall, fault: Fault | undefined): Answer {
  const bound = 'instance' in command ? command.instance : undefined;
  if (bound === undefined) return answer(provider, call, fault, now);
  const instance = fault?.fault === 'other-instance' ? otherFakeInstance : fakeInstance;
  const error =
    'intent' in call && changesWorld(command.call) ? misdirectedCreate(command.resource, bound, instance) : undefined;
  if (error !== undefined) return { provider, reply: { kind: 'failed', error } };
  const answered = answer(provider, call, fault, now);
  return needsInstance(answered.reply) ? { ...answered, reply: { ...answered.reply, instance } } : answered;
}

/** The proof's assumptions on two faults: only a provider that names its instance has another, and listings skip a resource once. */
function canHappen({ fault }: Fault, call: WorldCall, provider: FakeProviderState): boolean {
  if (fault === 'other-instance') {
    return (
      provider.traits.namesInstance === true &&
      (faultFits(fault, call.call) || call.call === 'create' || call.call === 'change')
    );
  }
  return faultFits(fault, call.call) && (fault !== 'skipped' || targetOf(provider, call)?.unlistedUntil === null);
}

function afterExchange(system: System, provider: FakeProviderState, exchange: Exchange): System {
  const { region, call } = exchange.command;
  const next = withCall(withProvider(system, provider), region, undefined);
  const event = system.state.eventFor(exchange);
  return stepped(system.landed && call === 'execute' ? altered(next, { landed: false }) : next, event);
}

export function replied(system: System, command: Command, provider: FakeProviderState, reply: Reply): System {
  return afterExchange(system, provider, system.memo.one({ command, reply }));
}

export function dueMove(system: System, { region, event, command }: Due): Move {
  const apply = (): System[] => [stepped(command ? withCall(system, region, command) : system, event, command)];
  return { region, kind: 'step', note: { kind: 'due' }, apply };
}

/** A stream brings any one of its remaining files next, or breaks, or ends. It may end before it has brought them all. */
function streamMoves(
  system: System,
  command: Command & { call: 'readFiles' },
  moves: Move[],
  withFaults: boolean,
): void {
  const { region, id, files: left } = command;
  const provider = providerOf(system, 'host');
  const end = (): System[] => [replied(system, command, provider, { kind: 'streamEnded' })];
  for (const file of left.toReversed()) {
    const call: WorldCall = { call: 'readFiles', id, path: file.path, maxBytes: file.maxBytes };
    const add = (kind: Move['kind'], fault?: Fault, task?: FakeTask): void => {
      const apply = (): System[] => {
        const { provider: after, reply } = answer(scripted(provider, call, task), call, fault, now);
        if (reply.kind === 'failed' && reply.error.kind !== 'refused') return [replied(system, command, after, reply)];
        const rest = system.memo.one({ ...command, files: left.filter((other) => other !== file) });
        const event = interpret(system.state, command, { kind: 'entry', item: file.item, reply: reply as FileReply });
        return [stepped(withCall(withProvider(system, after), region, rest), event)];
      };
      moves.push({ region, kind, note: { kind: 'call', on: 'host.readFiles', fault, task }, apply });
    };
    add('step');
    if (!withFaults) continue;
    if (targetOf(provider, call)) for (const task of oddFiles.readFile ?? []) add('fault', undefined, task);
    for (const fault of faults) if (canHappen(fault, call, provider) && !isSameForRead(fault)) add('fault', fault);
  }
  if (left.length === 0) moves.push({ region, kind: 'step', note: { kind: 'due' }, apply: end });
  else if (withFaults)
    moves.push({ region, kind: 'fault', note: { kind: 'world', what: 'the stream ends early' }, apply: end });
}

/** A read changes nothing, so when it was lost makes no difference. */
function isSameForRead({ fault }: Fault): boolean {
  return fault === 'late' || fault === 'response-lost';
}

function callOf(command: Command, isEnding: boolean): WorldCall {
  return isEnding && command.call === 'execute' ? { call: 'report', id: command.id, waitMs: 0 } : worldCallOf(command);
}

/** One way in which a call can go on, and what it does at the provider. */
interface Way extends Pick<Move, 'kind' | 'note'> {
  readonly provider: FakeProviderState;
  readonly exchange: Exchange;
}

/** Whether the task is a function that has yet to end, or has ended and has no outcome yet, or has one. */
type FunctionStage = 'none' | 'running' | 'ended' | 'settled';

function waysOf(
  memo: Memo,
  withFaults: boolean,
  isEnding: boolean,
  stage: FunctionStage,
  command: Command,
  provider: FakeProviderState,
): Way[] {
  const { resource } = command;
  const call = callOf(command, isEnding);
  const process = targetOf(provider, call)?.process;
  const ways: Way[] = [];
  const add = (kind: Move['kind'], fault?: Fault, task?: FakeTask): void => {
    const { provider: after, reply } = answerBound(scripted(provider, call, task), command, call, fault);
    const note: Move['note'] = isEnding
      ? { kind: 'ending', fault, task }
      : { kind: 'call', on: `${resource}.${command.call}`, fault, task };
    ways.push({ kind, note, provider: memo.ifNew(provider, after), exchange: memo.one({ command, reply }) });
  };

  const isUnderFunction = stage === 'running' || stage === 'ended';
  const isRunning = process !== undefined && process !== null && process.endsAt > now;
  if (isEnding && isUnderFunction) {
    // From the moment that the function runs, its own moves end this call. Only the session's opening can still fail.
    if (withFaults && stage === 'running') add('fault', { fault: 'response-lost' });
    return ways;
  }
  if (isRunning && stage !== 'none' && (call.call === 'report' || call.call === 'finish')) {
    add('step');
    for (const ending of withFaults ? unbiddenEndings.slice(0, 2) : []) add('fault', undefined, ending);
  } else if (isRunning && call.call === 'report') {
    for (const ending of endings) add(ending === endings[0] ? 'step' : 'fault', undefined, ending);
    if (!isEnding) add('step');
  } else add('step');
  if (!withFaults) return ways;
  if (process) for (const task of oddFiles[command.call] ?? []) add('fault', undefined, task);

  const isRead = intents[call.call] === undefined;
  for (const fault of faults) {
    const isSame = isRead && isSameForRead(fault);
    // A change of owner means the same with a function as without, so only the searches with none have it this early.
    if (fault.fault === 'relabelled' && resource === 'host' && isUnderFunction) continue;
    if (!isSame && canHappen(fault, call, provider)) add('fault', fault);
  }
  return ways;
}

function stageOf({ state: { plan, position }, side }: System): FunctionStage {
  if (!isInteractive(plan.request)) return 'none';
  if (position.is('task', 'settled')) return 'settled';
  return side.function === null ? 'running' : 'ended';
}

/** Every way in which a call in flight can go on. */
export function callMoves(system: System, command: Command, moves: Move[], withFaults = true): void {
  if (command.call === 'readFiles') return streamMoves(system, command, moves, withFaults);
  const { region, resource, call } = command;
  const isEnding = call === 'execute' && system.landed;
  const mayWait = call === 'execute' && !isEnding && !system.side.session;
  const ways = system.memo.of(waysOf, withFaults, isEnding, stageOf(system), command, providerOf(system, resource));
  for (const { kind, note, provider, exchange } of ways) {
    const apply = (): System[] => {
      const { reply } = exchange;
      const waits = mayWait && reply.kind === 'report' && reply.report.state === 'running';
      return [
        waits ? altered(withProvider(system, provider), { landed: true }) : afterExchange(system, provider, exchange),
      ];
    };
    moves.push({ region, kind, note, apply });
  }
}
