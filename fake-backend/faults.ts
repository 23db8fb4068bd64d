import type { Failure } from '../events/command.js';

export const faultNames = [
  'unavailable',
  'rate-limited',
  'busy',
  'refused',
  'request-lost',
  'response-lost',
  'late',
  'hang',
  'crash-before',
  'crash-after',
  'cancel',
  'incomplete',
  'stale-revision',
  'ignored',
  'slow',
  'vanished',
  'relabelled',
  'mismatch',
  'corrupt',
  'skipped',
  'other-instance',
] as const;

/** The name of a way in which a call can go wrong, such as `response-lost`. */
export type FaultName = (typeof faultNames)[number];

/** What goes wrong with one call. */
export interface Fault {
  readonly fault: FaultName;
  /** The retry-after, the delay of a late or slow effect, how long listings skip a resource, or how long a crashed controller is away. */
  readonly ms?: number | undefined;
}

/** A fault and the calls that get it. Faults on one call are used up in order. */
export interface ScriptedFault extends Fault {
  /** Such as `host.create`. `NAME.read` is every read, and `NAME.confirm` every read once a delete has been sent. */
  readonly on: string;
  /** Default 1. */
  readonly times?: number | 'always' | undefined;
  /** How many of those calls go through first. Default 0. */
  readonly after?: number | undefined;
}

export const ownedCalls = ['create', 'inspect', 'list', 'delete'] as const;
export const sharedCalls = ['capture', 'change', 'restore'] as const;
export const hostCalls = [
  'handshake',
  'stage',
  'execute',
  'report',
  'output',
  'stop',
  'listFiles',
  'readFile',
  'readWorkspace',
] as const;
/** The names that scenarios have for these methods. */
export const callNames: Readonly<Record<string, string>> = {
  instance: 'identify',
  interact: 'execute',
  writeWorkspace: 'stage',
  open: 'execute',
  command: 'exec',
};
/** The calls of an interactive task's session. */
export const sessionCalls = ['exec', 'writeFile', 'finish'] as const;
const reads: readonly string[] = ['inspect', 'list', 'capture', 'read', 'confirm'];
const deletes: readonly string[] = ['delete', 'restore'];

/** The faults that only some calls can have. */
const onlyOn: Partial<Record<FaultName, readonly string[]>> = {
  incomplete: reads,
  'stale-revision': ['delete'],
  ignored: deletes,
  slow: deletes,
  mismatch: ['handshake'],
  corrupt: ['readFile', 'readFiles', 'readWorkspace'],
  skipped: ['list'],
  'other-instance': reads,
};

export function faultFits(fault: FaultName, call: string): boolean {
  return onlyOn[fault]?.includes(call) ?? true;
}

export const defaultFaultMs = 1000;

/** What a fault does on the way to the provider and back, whichever provider it is. */
export interface Transport {
  readonly effect: 'now' | 'never' | 'late';
  /** What the caller sees in place of the answer. */
  readonly error?: Failure;
}

export function transportOf(given: Fault | undefined): Transport {
  const broken: Failure = { kind: 'unknown', message: 'the connection broke' };
  switch (given?.fault) {
    case 'unavailable':
      return { effect: 'never', error: { kind: 'try-later', message: '503 service unavailable' } };
    case 'rate-limited':
      return {
        effect: 'never',
        error: { kind: 'try-later', message: '429 rate limited', retryAfterMs: given.ms ?? defaultFaultMs },
      };
    case 'busy':
      return { effect: 'never', error: { kind: 'try-later', message: '409 busy' } };
    case 'refused':
      return { effect: 'never', error: { kind: 'refused', message: '403 forbidden' } };
    case 'request-lost':
    case 'crash-before':
      return { effect: 'never', error: broken };
    case 'response-lost':
    case 'crash-after':
    case 'hang':
      return { effect: 'now', error: broken };
    case 'late':
      return { effect: 'late', error: broken };
    default:
      return { effect: 'now' };
  }
}

/** Hands out scripted faults to calls, and counts the calls. */
export class FaultScript<Entry extends Pick<ScriptedFault, 'on' | 'times' | 'after'> = ScriptedFault> {
  /** By names such as `host.create`. */
  readonly calls = new Map<string, number>();
  #left: { readonly fault: Entry; after: number; times: number }[] = [];

  constructor(faults: readonly Entry[]) {
    for (const fault of faults) this.add(fault);
  }

  add(fault: Entry): void {
    this.#left.push({
      fault,
      after: fault.after ?? 0,
      times: fault.times === 'always' ? Infinity : (fault.times ?? 1),
    });
  }

  heal(): void {
    this.#left = [];
  }

  next(resource: string, call: string): Entry | undefined {
    const names = [`${resource}.${call}`];
    this.calls.set(`${resource}.${call}`, (this.calls.get(`${resource}.${call}`) ?? 0) + 1);
    if (reads.includes(call)) {
      names.push(`${resource}.read`);
      if (deletes.some((sent) => this.calls.has(`${resource}.${sent}`))) names.push(`${resource}.confirm`);
    }
    const entry = this.#left.find(({ fault, times }) => times > 0 && names.includes(fault.on));
    if (entry === undefined || entry.after-- > 0) return undefined;
    entry.times--;
    return entry.fault;
  }
}
