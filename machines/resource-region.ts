import type { ResourceShape } from '../events/request.js';
import type { Region, State, Transitions } from './region.js';

/** The one definition of a resource's lifecycle. A shared resource is changed and restored by the same steps. */
export function resourceRegion({ resource: name, kind }: ResourceShape): Region {
  const on = (transitions: Transitions): Transitions =>
    Object.fromEntries(Object.entries(transitions).map(([event, target]) => [`${name}.${event}`, target]));
  const resting = (description: string, transitions: Transitions): State => ({
    description,
    tags: ['resting'],
    on: on({ ...transitions, writtenOff: { target: 'writtenOff', guard: 'taskHasOutcome' } }),
  });
  const settled = (description: string): State => ({ description, tags: ['settled'] });

  const isWanted = `${name}IsWanted`;
  const mayGo = `${name}MayGo`;
  const reading: Transitions = { readSent: {}, readFailed: {} };
  const checking: Transitions = {
    ...reading,
    seenPresent: 'deleting',
    stillPresent: 'confirming',
    seenAbsent: 'gone',
    seenForeign: {},
    notYetVisible: {},
    gaveUp: 'needsReconciliation',
  };
  const unsent: Transitions = { createSent: { target: 'creating', guard: isWanted }, skipped: 'notAttempted' };
  // After a failed host call, the host is read to tell a broken connection from a lost host.
  const probing: Transitions = {
    probeSent: {},
    readFailed: {},
    seenPresent: {},
    seenForeign: {},
    notYetVisible: {},
    seenAbsent: 'gone',
  };

  const start: Record<string, State> =
    kind === 'owned'
      ? { planned: { description: 'Its name, key and labels are in the log.', on: on(unsent) } }
      : {
          planned: {
            description: 'Nothing is changed until a baseline of one version at 100% is in the log.',
            on: on({ readSent: { guard: isWanted }, readFailed: {}, captured: 'captured', skipped: 'notAttempted' }),
          },
          captured: { description: 'The baseline is in the log.', on: on(unsent) },
        };

  return {
    description: `Whether the ${name} is really ${kind === 'owned' ? 'gone' : 'restored'}.`,
    initial: 'planned',
    states: {
      ...start,
      creating: {
        description: 'A create was sent. Every answer so far says that nothing happened.',
        on: on({
          createSent: { guard: isWanted },
          created: 'present',
          createRejected: {},
          createUnanswered: 'searching',
          createDropped: 'rulingOut',
        }),
      },
      searching: {
        description: 'A create got no answer. It is resent only if that is idempotent, and otherwise sought by label.',
        on: on({
          ...reading,
          createSent: { guard: isWanted },
          created: 'present',
          createRejected: {},
          createUnanswered: {},
          adopted: 'present',
          searchedEmpty: {},
          ...(kind === 'shared' && { seenForeign: {} }),
          ruledOut: 'absentAfterExpiry',
          gaveUp: 'unconfirmed',
        }),
      },
      unconfirmed: resting('An empty search cannot tell "never created" from "still being created".', {
        woken: 'searching',
        resolveRequested: 'resolving',
      }),
      resolving: {
        description: 'No create can land now. One more search settles it, and deletes nothing.',
        on: on({
          ...reading,
          ...(kind === 'shared' && { seenForeign: {} }),
          ruledOut: 'absentAfterExpiry',
          uncovered: 'needsReconciliation',
          gaveUp: 'unconfirmed',
        }),
      },
      rulingOut: {
        description: 'Every create was rejected. A complete search must agree.',
        on: on({ ...reading, adopted: 'present', ruledOut: 'notCreated', gaveUp: 'notRuledOut' }),
      },
      notRuledOut: resting('Every create was rejected, but no search has succeeded.', { woken: 'rulingOut' }),
      present: {
        description: 'It exists, and its id is in the log.',
        on: on({
          ...(name === 'host' && probing),
          readSent: { target: 'inspecting', guard: mayGo },
          gaveUp: { target: 'needsReconciliation', guard: mayGo },
          writtenOff: { target: 'writtenOff', guard: mayGo },
        }),
      },
      inspecting: { description: 'Before each delete, its id, name and three labels must match.', on: on(checking) },
      deleting: {
        description: 'It is ours. The delete carries the revision that was just read.',
        on: on({
          deleteSent: {},
          deleteAccepted: 'confirming',
          deleteUnanswered: 'confirming',
          deleteRejected: 'inspecting',
          deleteMissed: 'inspecting',
          gaveUp: 'needsReconciliation',
        }),
      },
      confirming: {
        description: 'The delete was sent. Only a separate read can show that it worked.',
        on: on(checking),
      },
      needsReconciliation: resting('It may still exist, and the tries are spent.', { woken: 'inspecting' }),
      gone: settled(kind === 'owned' ? 'A read showed that it is gone.' : 'A read showed the baseline again.'),
      notAttempted: settled('No create was sent.'),
      notCreated: settled('Every create was rejected, and a complete search found nothing.'),
      absentAfterExpiry: settled('A complete search found nothing once no create could land.'),
      writtenOff: settled('An operator closed it without proof.'),
    },
  };
}
