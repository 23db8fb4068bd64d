import type { Command, Failure, ResourceCall } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import type { PlannedResource } from '../../events/request.js';
import type { Intent } from '../../events/resource.js';
import { isFar } from '../call-state.js';
import { atOnce, type Due, longRetryAfter, triesSpent } from '../due.js';
import { typeFor } from '../position.js';
import type { RunState } from '../state.js';
import { resourceContext } from '../state.js';
import { mayAskLast } from '../task/pending.js';

function intentOf({ plan, context }: RunState, { name, idempotencyKey, dependsOn }: PlannedResource): Intent {
  const dependencies = Object.fromEntries(dependsOn.map((other) => [other, resourceContext(context, other).id ?? '']));
  const { labels, expiresAt, request } = plan;
  return { name, labels, idempotencyKey, expiresAt, lifetimeMs: request.lifetimeMs, dependencies };
}

/** The next move of one resource's region, which has no call in flight. */
export function pendingForResource(state: RunState, planned: PlannedResource): Due[] {
  const { position, context } = state;
  const name = planned.resource;
  const entry = resourceContext(context, name);
  const { id, baseline, instance } = entry;
  const paused = isFar(entry.notBeforeAt, context.now);
  const why = paused ? longRetryAfter : triesSpent;
  const unwanted = position.is('task', 'settled');

  const isUnbound = planned.namesInstance === true && instance === null;

  const conclude = (type: 'resource.skipped' | 'resource.createDropped' | 'resource.gaveUp', detail: string): Due[] =>
    atOnce(name, { type, data: { name, detail } });

  const send = (event: NewEvent, call: ResourceCall): Due => ({
    region: name,
    at: Math.max(entry.dueAt, entry.notBeforeAt),
    event,
    command: { region: name, resource: name, ...(instance !== null && { instance }), ...call },
  });

  const create = (): Due[] => {
    if (position.follow(typeFor(name, 'resource.createSent')) === null) return [];
    const intent = intentOf(state, planned);
    const call: ResourceCall = baseline === null ? { call: 'create', intent } : { call: 'change', intent, baseline };
    const due = send({ type: 'resource.createSent', data: { name, call: call.call } }, call);
    return [{ until: context.tooLateAt, ...due }];
  };

  const read = (type: 'resource.readSent' | 'resource.probeSent' = 'resource.readSent'): Due[] => {
    const call: ResourceCall = isUnbound
      ? { call: 'identify' }
      : planned.kind === 'shared'
        ? { call: 'capture', intent: intentOf(state, planned), baseline }
        : id === null
          ? { call: 'list', intent: intentOf(state, planned) }
          : { call: 'inspect', id };
    return [send({ type, data: { name, call: call.call } }, call)];
  };

  const mustWait = (): boolean => blockersOf(state, planned).length > 0 && context.now < context.expiresAt;
  const defer = (): Due[] => atOnce(name, { type: 'resource.deferred', data: { name } });
  const readOrRest = (): Due[] => (paused || entry.tries <= 0 ? conclude('resource.gaveUp', why) : read());

  switch (position.of(name)) {
    case 'planned':
      if (unwanted) return conclude('resource.skipped', 'the run no longer needs it');
      if (planned.kind === 'owned' && !isUnbound) return create();
      if (paused || entry.tries <= 0) return conclude('resource.skipped', why);
      return position.follow(typeFor(name, 'resource.readSent')) === null ? [] : read();
    case 'captured':
      return unwanted ? conclude('resource.skipped', 'the run no longer needs it') : create();
    case 'creating':
      if (unwanted) return conclude('resource.createDropped', 'the run no longer needs it');
      return paused || entry.sends <= 0 ? conclude('resource.createDropped', why) : create();
    case 'searching':
      if (planned.idempotentCreate && !unwanted && !paused && entry.sends > 0) return create();
      return readOrRest();
    case 'present':
      if (position.follow(typeFor(name, 'resource.readSent')) === null || isInUse(state, name)) {
        return entry.suspect ? read('resource.probeSent') : [];
      }
      return blockersOf(state, planned).length > 0 ? defer() : readOrRest();
    case 'waiting':
      if (isInUse(state, name)) return [];
      if (!mustWait()) return readOrRest();
      return readOrRest().map((due) => ({ ...due, at: Math.max(due.at, context.expiresAt), passive: true }));
    case 'inspecting':
      return mustWait() ? defer() : readOrRest();
    case 'rulingOut':
    case 'resolving':
    case 'confirming':
      return readOrRest();
    case 'deleting': {
      if (entry.sends <= 0) return conclude('resource.gaveUp', why);
      if (entry.patienceEndsAt !== null && context.now >= entry.patienceEndsAt) {
        return conclude('resource.gaveUp', 'it is still there 5 minutes after a delete was accepted');
      }
      const { revision } = entry;
      const call: ResourceCall =
        baseline === null
          ? { call: 'delete', id: id ?? '', revision }
          : { call: 'restore', intent: intentOf(state, planned), baseline };
      return [send({ type: 'resource.deleteSent', data: { name, call: call.call, revision } }, call)];
    }
    case 'unconfirmed':
    case 'notRuledOut':
    case 'needsReconciliation':
    case 'gone':
    case 'notAttempted':
    case 'notCreated':
    case 'absentAfterExpiry':
    case 'writtenOff':
      return [];
  }
}

/** The resources that are to be settled before this one is deleted, and are not yet. */
function blockersOf({ position }: RunState, { deleteAfter = [] }: PlannedResource): string[] {
  return deleteAfter.filter((other) => !position.is(other, 'settled'));
}

/**
 * Whether the task's region still needs the host. Inputs that are being copied would bring a deleted host's folder back,
 * and a task with no report is asked for it once more.
 */
function isInUse(state: RunState, name: string): boolean {
  return name === 'host' && (state.context.task.inFlight?.call === 'stage' || mayAskLast(state));
}

/**
 * The failure that takes the place of a create or a change whose intent has waited too long to go out. By then another
 * driver may have taken the run over, searched, found nothing and closed it.
 */
export function staleCreate({ call }: Command, waitedMs: number, leaseMs: number): Failure | undefined {
  if ((call !== 'create' && call !== 'change') || waitedMs <= leaseMs / 2) return undefined;
  return { kind: 'try-later', message: 'not sent: the controller was held up too long after its intent' };
}
