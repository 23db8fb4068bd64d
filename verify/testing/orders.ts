import type { ScriptedFault } from '../../fake-backend/faults.js';
import type { FakeProvider } from '../../fake-backend/provider-state.js';
import type { OrderStep, Scenario } from '../scenario.js';

// The proof's search keeps no times, and lets a driver be slower than closeout's own ever is. So its path to some
// transitions cannot be played. For those, a scenario is put together here: a way into the state, and a cause of the event.

/** A part of a scenario. Parts are joined in order. */
interface Part extends Pick<Scenario, 'request' | 'task' | 'controllers' | 'afterwards'> {
  readonly faults?: readonly ScriptedFault[];
  readonly order?: readonly OrderStep[];
  /** What the provider of the transition's resource has to state. */
  readonly traits?: FakeProvider;
}

type Parts = Readonly<Record<string, readonly Part[]>>;

const until = (event: string): Part => ({ order: [{ until: event }] });
const turns = (...order: OrderStep[]): Part => ({ order });
const wait = (ms: number): Part => turns({ do: 'wait', ms });
const fails = (on: string, fault: ScriptedFault['fault'], more?: Partial<ScriptedFault>): Part => ({
  faults: [{ on, fault, ...more }],
});
const isDown = (on: string): Part => fails(on, 'unavailable', { times: 'always' });
const lasts = (durationMs: number): Part => ({ task: { durationMs } });
const heal = turns({ do: 'heal' });
const cancel = turns({ do: 'cancel' });
const exec = turns({ do: 'exec' });
const cleanup = turns({ do: 'cleanup' });

const session: Part = { task: { session: { idleMs: 30_000 } } };
const noArtifacts: Part = { request: { artifacts: [] } };
/** The deadline fits in the lifetime for another 30 s. */
const shortLifetime: Part = { request: { lifetimeMs: 180_000 } };
const cutOff = fails('host.execute', 'response-lost');
const outOfContact = [cutOff, isDown('host.report'), until('task.gaveUp')];
const claiming = [fails('host.execute', 'request-lost'), until('task.seenUnstarted')];

const taskStates: Parts = {
  staging: [until('task.stageSent')],
  watching: [cutOff, until('task.callFailed')],
  claiming,
  outOfContact,
  overdue: [...outOfContact, until('task.waitEnded')],
  parked: [session, until('task.parked')],
};

const taskEvents: Parts = {
  cancelled: [cancel],
  callFailed: [],
  waitEnded: [],
  succeeded: [heal],
  failed: [heal, { task: { exitCode: 1 } }],
  timedOut: [heal, lasts(60_000), { request: { deadlineMs: 10_000 } }],
  unresolved: [heal, { task: { exitCode: null } }],
  seenRunning: [heal, lasts(100_000)],
  commandSent: [exec],
  sessionUsed: [wait(5000), turns({ do: 'list-files' })],
  returned: [],
};

/** A command whose caller has died, so that the host is asked about it once the session seems idle. */
const orphanedCommand = [session, lasts(100_000), fails('host.exec', 'crash-after'), until('task.parked'), exec];
const asked = [...orphanedCommand, wait(40_000), cleanup, wait(1000)];

/** The task's function returns while its command's reply is still held back. */
const leavesCommand: Part = { task: { commands: 1, leavesCommands: true, durationMs: 0 } };
const awaitsCommand: Part = { task: { commands: 1, durationMs: 0 } };
const commandEnds = turns('host.exec');
const cannotFinish = [leavesCommand, fails('host.finish', 'response-lost'), isDown('host.report')];

/** What a way into the state and a cause of the event do not give together. */
const whole: Parts = {
  'task.staging on task.unavailable': [shortLifetime, wait(40_000), turns('host.handshake')],
  'task.ready on task.unavailable': [shortLifetime, wait(40_000), turns('host.stage')],
  // Only a driver that is leaving stops between staging and sending.
  'task.ready on task.cancelled': [
    { controllers: 2 },
    until('task.stageSent'),
    turns({ do: 'shutdown' }, 'host.stage', { do: 'cancel', by: 2 }),
  ],
  'task.running on task.threw': [{ task: { commands: 1, throws: true } }],
  'task.running on task.seenUnstarted': [turns({ on: 'host.execute', denied: true })],
  'task.watching on task.parked': [session, cutOff],
  'task.claiming on task.seenRunning': [
    fails('host.execute', 'late', { ms: 20_000 }),
    wait(30_000),
    turns('host.stop'),
  ],
  'task.claiming on task.gaveUp': [...claiming, isDown('host.stop')],
  'task.claiming on task.unresolved': [...claiming, fails('host.stop', 'vanished')],
  'task.parked on task.commandEnded': [session, until('task.parked'), exec, until('task.commandEnded')],
  'task.parked on task.sessionCallFailed': [session, fails('host.exec', 'unavailable'), until('task.parked'), exec],
  'task.parked on task.unresolved': [session, fails('host.exec', 'vanished'), until('task.parked'), exec, wait(1000)],
  'task.parked on task.interrupted': [{ task: { session: {} } }, wait(125_000), cleanup, wait(1000)],
  'task.parked on task.readSent': asked,
  'task.parked on task.seenRunning': asked,
  'task.parked on task.callFailed': [...asked, fails('host.exec', 'unavailable')],
  'task.watching on task.commandEnded': [leavesCommand, until('task.finishSent'), turns('host.exec', 'host.finish')],
  'task.outOfContact on task.commandEnded': [...cannotFinish, until('task.gaveUp'), commandEnds],
  'task.overdue on task.commandEnded': [...cannotFinish, until('task.waitEnded'), commandEnds],
  // A session that opens late is still in its function when the wait for the task ends.
  'task.claiming on task.commandEnded': [
    awaitsCommand,
    wait(40_000),
    turns('host.execute'),
    until('task.waitEnded'),
    wait(1000),
    turns({ on: 'host.report', denied: true }, 'host.exec', 'host.stop'),
  ],
  'task.succeeded on task.commandEnded': [leavesCommand, until('task.succeeded'), commandEnds],
  'task.failed on task.commandEnded': [leavesCommand, { task: { exitCode: 1 } }, until('task.failed'), commandEnds],
  'task.timedOut on task.commandEnded': [awaitsCommand, until('task.timedOut'), commandEnds],
  'task.cancelled on task.commandEnded': [awaitsCommand, until('task.commandSent'), cancel, commandEnds],
  'task.unresolved on task.commandEnded': [leavesCommand, isDown('host.finish'), until('task.unresolved'), commandEnds],
  'task.unresolved on task.answeredLate': [...outOfContact, until('task.unresolved'), heal],
  'artifacts.expected on task.unavailable': claiming,
  'artifacts.waiting on artifacts.completed': [noArtifacts, fails('host.handshake', 'mismatch')],
  'artifacts.stopping on artifacts.completed': [noArtifacts, until('task.executeSent'), cancel, isDown('host.stop')],
  'artifacts.collecting on artifacts.missed': [{ task: { files: {} } }],
  'usage.reserved on run.cancelledLate': [until('task.succeeded'), cancel],
};

function forResource(name: string, create: string, remove: string): Parts {
  const resent = [{ traits: { idempotentCreate: true } }, fails(`${name}.${create}`, 'response-lost')];
  return {
    'planned on skipped': [isDown(`${name}.identify`)],
    'searching on createSent': resent,
    'searching on created': resent,
    'searching on createRejected': [...resent, fails(`${name}.${create}`, 'unavailable')],
    'searching on createUnanswered': [...resent, fails(`${name}.${create}`, 'response-lost')],
    'rulingOut on adopted': [turns({ on: `${name}.${create}`, denied: true })],
    'inspecting on notYetVisible': [{ traits: { readLagMs: 60_000 } }],
    'inspecting on stillPresent': [
      fails(`${name}.${remove}`, 'ignored'),
      fails(`${name}.confirm`, 'refused'),
      { afterwards: [{ do: 'cleanup' }] },
    ],
  };
}

function partsFor(region: string, state: string, event: string, isShared: boolean): readonly Part[] | undefined {
  const [, verb = ''] = event.split('.');
  const [wayIn, cause] = region === 'task' ? [taskStates[state], taskEvents[verb]] : [];
  const ofResource = isShared ? forResource(region, 'change', 'restore') : forResource(region, 'create', 'delete');
  return (
    whole[`${region}.${state} on ${event}`] ??
    (wayIn && cause ? [...wayIn, ...cause] : ofResource[`${state} on ${verb}`])
  );
}

/**
 * A scenario that is meant to take this transition, if one is known. `base` gives its providers and its request. Their
 * traits are changed to suit only with `anyTraits`.
 */
export function orderedScenario(title: string, base: Scenario, anyTraits: boolean): Scenario | undefined {
  const [, region = '', state = '', event = ''] = /^(.+)\.(\w+) on (.+)$/.exec(title) ?? [];
  const provider = base.providers?.[region];
  const parts = partsFor(region, state, event, provider?.shared ?? false);
  if (parts === undefined) return undefined;
  const merged = (pick: (part: Part) => object | undefined): object => Object.assign({}, ...parts.map(pick));
  const traits = provider && anyTraits && { [region]: { ...provider, ...merged((part) => part.traits) } };
  const scenario: Scenario = {
    request: { ...base.request, ...merged((part) => part.request) },
    task: { files: base.task?.files, ...merged((part) => part.task) },
    providers: { ...base.providers, ...traits },
    controllers: parts.find((part) => part.controllers)?.controllers,
    faults: parts.flatMap(({ faults = [] }) => faults),
    order: parts.flatMap(({ order = [] }) => order),
    afterwards: parts.flatMap(({ afterwards = [] }) => afterwards),
  };
  return JSON.parse(JSON.stringify(scenario));
}

/** Transitions that the chart has for other drivers, or because all resources share one definition. */
const neverTaken: readonly (readonly [RegExp, string])[] = [
  [
    /^task\.(succeeded|failed|timedOut|unavailable) on task\.answeredLate$/,
    "closeout's driver has no call to the host in flight once the task has this outcome",
  ],
  [/^task\.unavailable on task\.commandEnded$/, 'a task that never started has sent no command'],
  [
    /\.confirming on .+\.notYetVisible$/,
    'a resource is deleted only after a read has shown it, which ends its read lag',
  ],
  [/^(?!host\.).+\.present on .+\.gaveUp$/, 'only a host is called, and so can be asked to pause, while it is present'],
];

/** Why closeout's own controller never takes this transition, if it is known that it does not. */
export function whyNeverTaken(title: string, { providers }: Scenario): string | undefined {
  const [, name] = /^(.+)\.present on .+\.writtenOff$/.exec(title) ?? [];
  const needs = (one: string): string[] =>
    (providers?.[one]?.dependsOn ?? []).flatMap((next) => [next, ...needs(next)]);
  if (name !== undefined && name !== 'host' && !needs('host').includes(name))
    return 'the host does not need this resource, so its teardown begins before the run can rest';
  return neverTaken.find(([pattern]) => pattern.test(title))?.[1];
}
