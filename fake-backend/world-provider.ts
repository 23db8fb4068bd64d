import type { Intent, Labels, Resource, Snapshot } from '../events/resource.js';
import { defaultFaultMs, type Fault } from './faults.js';
import {
  type Answer,
  changed,
  type FakeProviderState,
  type FakeResource,
  failure,
  targetOf,
  type WorldCall,
} from './provider-state.js';

export const fakeInstance = 'fake-instance-1';
export const otherFakeInstance = 'fake-instance-2';
const otherOwner = 'someone-else';

function seen({ id, name, labels, revision, foreign, process }: FakeResource, now: number): Resource {
  const running = process !== null && now < process.endsAt;
  return { id, name, labels: foreign ? { ...labels, owner: otherOwner } : labels, revision: String(revision), running };
}

/** Someone else's resource, which differs from the one that is sought in as little as it can. */
function lookalike(index: number, name: string, labels: Partial<Labels>): Resource {
  const base = { id: `lookalike-${index}`, name, revision: '1' };
  if (index % 3 === 0) return { ...base, labels: { ...labels, owner: otherOwner } };
  if (index % 3 === 1 && labels.run !== undefined) return { ...base, labels: { ...labels, run: `${labels.run}-2` } };
  return { ...base, name: `${name}-${index}`, labels: { ...labels, owner: otherOwner } };
}

function create(provider: FakeProviderState, { name, labels, idempotencyKey: key }: Intent, now: number): Answer {
  const { idempotentCreate = true, shared, readLagMs = 0, oneTimeSecret = false } = provider.traits;
  const earlier = idempotentCreate && !shared ? provider.created.find((target) => target.key === key) : undefined;
  const target: FakeResource = earlier ?? {
    id: `${provider.resource}-${provider.created.length + 1}`,
    name,
    labels,
    key,
    revision: 1,
    alive: true,
    foreign: false,
    visibleAt: now + readLagMs,
    unlistedUntil: null,
    deleted: false,
    prepared: 'no',
    goneAt: null,
    executes: 0,
    shutOut: false,
    process: null,
  };
  const next = earlier ? provider : { ...provider, created: [...provider.created, target] };
  return { provider: next, reply: { kind: 'created', id: shared ? name : target.id, hasSecrets: oneTimeSecret } };
}

function remove(provider: FakeProviderState, target: FakeResource, fault: Fault | undefined, now: number): Answer {
  const reply = { kind: 'deleted', found: true } as const;
  if (fault?.fault === 'ignored') return { provider, reply };
  const counted = target.foreign ? { ...provider, foreignDeleted: provider.foreignDeleted + 1 } : provider;
  // While a slow delete is under way, another changes nothing.
  if (target.goneAt !== null) return { provider: counted, reply };
  const change = fault?.fault === 'slow' ? { goneAt: now + (fault.ms ?? defaultFaultMs) } : { alive: false };
  return { provider: changed(counted, target, { ...change, deleted: true }), reply };
}

function capture(provider: FakeProviderState, intent: Intent, now: number): Answer {
  const active = provider.created.findLast(({ alive, visibleAt }) => alive && now >= visibleAt);
  const baseline = provider.traits.splitRollout ? ['v1', 'v2'] : ['v1'];
  const ids = active ? [active.id] : baseline;
  const snapshot: Snapshot = { versions: ids.map((id) => ({ id, percentage: 100 / ids.length })) };
  const foreign = active === undefined || active.foreign || active.name !== intent.name;
  return {
    provider,
    reply: { kind: 'captured', snapshot, foreign, manualRestore: `deploy ${provider.resource} ${ids[0]}` },
  };
}

/** What a provider does with a call that reaches it. Undefined for the calls that only a host takes. */
export function answerProvider(
  provider: FakeProviderState,
  call: WorldCall,
  fault: Fault | undefined,
  now: number,
): Answer | undefined {
  const target = targetOf(provider, call);
  const incomplete = fault?.fault === 'incomplete';
  switch (call.call) {
    case 'identify':
      return { provider, reply: { kind: 'identified', instance: fakeInstance } };
    case 'create':
      return create(provider, call.intent, now);
    case 'change':
      if (provider.created.some(({ alive, name }) => alive && name !== call.intent.name)) {
        return failure(provider, 'refused', '409 another run is staged');
      }
      return create(provider, call.intent, now);
    case 'capture':
      return incomplete
        ? failure(provider, 'unknown', 'the answer was cut short')
        : capture(provider, call.intent, now);
    case 'inspect': {
      if (incomplete) return failure(provider, 'unknown', 'the provider cannot tell');
      const resource = target && now >= target.visibleAt ? seen(target, now) : null;
      return {
        provider,
        reply: {
          kind: 'inspected',
          resource: call.id.startsWith('lookalike-') ? { ...lookalike(0, '', {}), id: call.id } : resource,
        },
      };
    }
    case 'list': {
      if (incomplete) return { provider, reply: { kind: 'listed', resources: [], complete: false } };
      const similar = Array.from({ length: provider.traits.lookalikes ?? 0 }, (_, index) =>
        lookalike(index, call.name ?? 'closeout', call.labels),
      );
      const real = provider.created
        .filter(({ alive, visibleAt, unlistedUntil }) => alive && now >= Math.max(visibleAt, unlistedUntil ?? 0))
        .map((one) => seen(one, now));
      return { provider, reply: { kind: 'listed', resources: [...similar, ...real], complete: true } };
    }
    case 'delete': {
      const counted =
        call.revision === null ? { ...provider, unguardedDeletes: provider.unguardedDeletes + 1 } : provider;
      if (call.id.startsWith('lookalike-')) {
        return {
          provider: { ...counted, foreignDeleted: provider.foreignDeleted + 1 },
          reply: { kind: 'deleted', found: true },
        };
      }
      if (target === undefined) return { provider: counted, reply: { kind: 'deleted', found: false } };
      if (call.revision !== null && call.revision !== String(target.revision))
        return failure(provider, 'stale', '412 stale revision');
      return remove(counted, target, fault, now);
    }
    case 'restore':
      if (target?.foreign) return failure(provider, 'refused', '409 someone else has deployed since');
      return target ? remove(provider, target, fault, now) : { provider, reply: { kind: 'deleted', found: true } };
    default:
      return undefined;
  }
}
