import type { EventType } from '../../events/event.js';
import type { ResourceShape } from '../../events/request.js';
import { mapValues } from '../../util/map-values.js';
import type { EventsOf, Region, State, States, Transitions } from '../region.js';

// One definition serves every resource. Its events and guards are written here without the resource's name, which
// `resourceRegion` adds: for the host, `seenAbsent` becomes `host.seenAbsent`, and `mayGo` becomes `hostMayGo`.

type Unnamed<Type> = Type extends `resource.${infer Rest}` ? Rest : never;
type Guard = 'isWanted' | 'mayGo' | 'taskHasOutcome';
type On = Transitions<Unnamed<EventType>, Guard>;

const reading = { readSent: {}, readFailed: {} } as const satisfies On;

const checking = {
  ...reading,
  seenPresent: 'deleting',
  stillPresent: 'confirming',
  seenAbsent: 'gone',
  seenForeign: {},
  notYetVisible: {},
  gaveUp: 'needsReconciliation',
} as const satisfies On;

const unsent = { createSent: { target: 'creating', guard: 'isWanted' }, skipped: 'notAttempted' } as const satisfies On;

const binding = { readSent: { guard: 'isWanted' }, readFailed: {}, bound: {} } as const satisfies On;

const writeOff = { writtenOff: { target: 'writtenOff', guard: 'taskHasOutcome' } } as const satisfies On;

const owned = {
  planned: {
    description:
      'Its name, key and labels are in the log. Where the provider names its instance, it is bound to that first.',
    on: { ...binding, ...unsent },
  },
  creating: {
    description: 'A create was sent. Every answer so far says that nothing happened.',
    on: {
      createSent: { guard: 'isWanted' },
      created: 'present',
      createRejected: {},
      createUnanswered: 'searching',
      createDropped: 'rulingOut',
    },
  },
  searching: {
    description: 'A create got no answer. It is resent only if that is idempotent, and otherwise sought by label.',
    on: {
      ...reading,
      createSent: { guard: 'isWanted' },
      created: 'present',
      createRejected: {},
      createUnanswered: {},
      adopted: 'present',
      searchedEmpty: {},
      ruledOut: 'absentAfterExpiry',
      gaveUp: 'unconfirmed',
    },
  },
  unconfirmed: {
    description: 'An empty search cannot tell "never created" from "still being created".',
    tags: ['resting'],
    on: { woken: 'searching', resolveRequested: 'resolving', ...writeOff },
  },
  resolving: {
    description: 'No create can land now. Two more searches settle it, and delete nothing.',
    on: {
      ...reading,
      searchedEmpty: {},
      ruledOut: 'absentAfterExpiry',
      uncovered: 'needsReconciliation',
      gaveUp: 'unconfirmed',
    },
  },
  rulingOut: {
    description: 'Every create was rejected. A complete search must agree.',
    on: { ...reading, adopted: 'present', ruledOut: 'notCreated', gaveUp: 'notRuledOut' },
  },
  notRuledOut: {
    description: 'Every create was rejected, but no search has succeeded.',
    tags: ['resting'],
    on: { woken: 'rulingOut', ...writeOff },
  },
  present: {
    description: 'It exists, and its id is in the log.',
    on: {
      readSent: { target: 'inspecting', guard: 'mayGo' },
      gaveUp: { target: 'needsReconciliation', guard: 'mayGo' },
      writtenOff: { target: 'writtenOff', guard: 'mayGo' },
    },
  },
  inspecting: { description: 'Before each delete, its id, name and three labels must match.', on: checking },
  deleting: {
    description: 'It is ours. The delete carries the revision that was just read.',
    on: {
      deleteSent: {},
      deleteAccepted: 'confirming',
      deleteUnanswered: 'confirming',
      deleteRejected: 'inspecting',
      deleteMissed: 'inspecting',
      gaveUp: 'needsReconciliation',
    },
  },
  confirming: { description: 'The delete was sent. Only a separate read can show that it worked.', on: checking },
  needsReconciliation: {
    description: 'It may still exist, and the tries are spent.',
    tags: ['resting'],
    on: { woken: 'inspecting', ...writeOff },
  },
  gone: { description: 'A read showed that it is gone.', tags: ['settled'] },
  notAttempted: { description: 'No create was sent.', tags: ['settled'] },
  notCreated: { description: 'Every create was rejected, and a complete search found nothing.', tags: ['settled'] },
  absentAfterExpiry: {
    description: 'Two complete searches found nothing once no create could land.',
    tags: ['settled'],
  },
  writtenOff: { description: 'An operator closed it without proof.', tags: ['settled'] },
} as const satisfies States<Unnamed<EventType>, Guard>;

/** After a failed call to the host, the host is read, to tell a broken connection from a lost host. */
const probing = {
  probeSent: {},
  readFailed: {},
  seenPresent: {},
  seenForeign: {},
  notYetVisible: {},
  seenAbsent: 'gone',
} as const satisfies On;

const host = { ...owned, present: { ...owned.present, on: { ...probing, ...owned.present.on } } } as const;

const { planned: _, ...onceSent } = owned;

/** A shared resource is changed and restored by the same steps, once its baseline is in the log. */
const shared = {
  planned: {
    description: 'Nothing is changed until a baseline of one version at 100% is in the log.',
    on: { ...binding, captured: 'captured', skipped: 'notAttempted' },
  },
  captured: { description: 'The baseline is in the log.', on: unsent },
  ...onceSent,
  searching: { ...owned.searching, on: { ...owned.searching.on, seenForeign: {} } },
  resolving: { ...owned.resolving, on: { ...owned.resolving.on, seenForeign: {} } },
  gone: { ...owned.gone, description: 'A read showed the baseline again.' },
} as const satisfies States<Unnamed<EventType>, Guard>;

/** What a resource with `deleteAfter` has beside the rest. */
const ordered = {
  present: { ...owned.present, on: { deferred: { target: 'waiting', guard: 'mayGo' } } },
  // A resource that a resolve has uncovered was never `present`.
  inspecting: { ...owned.inspecting, on: { ...checking, deferred: 'waiting' } },
  waiting: {
    description: 'Other resources must be settled first. It waits until they are, or until the lifetime ends.',
    on: { readSent: 'inspecting', woken: {}, gaveUp: 'needsReconciliation', writtenOff: 'writtenOff' },
  },
} as const satisfies States<Unnamed<EventType>, Guard>;

/** A state of a resource's region. Only a shared one is ever `captured`, and only one with `deleteAfter` is `waiting`. */
export type ResourceState = keyof typeof shared | keyof typeof ordered;
export type ResourceEvent = EventsOf<typeof host> | EventsOf<typeof shared> | EventsOf<typeof ordered>;
export type ResourceGuard<Name extends string> = `${Name}${Capitalize<Exclude<Guard, 'taskHasOutcome'>>}`;

export function resourceRegion({ resource: name, kind, deleteAfter = [] }: ResourceShape): Region {
  const guards: Record<Guard, string> = {
    isWanted: `${name}IsWanted`,
    mayGo: `${name}MayGo`,
    taskHasOutcome: 'taskHasOutcome',
  };
  const base = kind === 'shared' ? shared : name === 'host' ? host : owned;
  const present = { ...base.present, on: { ...base.present.on, ...ordered.present.on } };
  const states: States<ResourceEvent, Guard, ResourceState> =
    deleteAfter.length > 0 ? { ...base, ...ordered, present } : base;
  const named = ({ on, ...state }: (typeof states)[string]): State => {
    const transitions = Object.entries(on ?? {}).map(([event, to]) => [
      `${name}.${event}`,
      typeof to === 'object' && to.guard ? { ...to, guard: guards[to.guard] } : to,
    ]);
    return on ? { ...state, on: Object.fromEntries(transitions) } : state;
  };
  return {
    description: `Whether the ${name} is really ${kind === 'owned' ? 'gone' : 'restored'}.`,
    initial: 'planned' satisfies ResourceState,
    states: mapValues(states, named),
  };
}
