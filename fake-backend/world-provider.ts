import type { Intent, Labels, Resource, Snapshot } from '../events/resource.js';
import { defaultFaultMs, type Fault } from './faults.js';
import { type Answer, changed, failure, type Site, type Thing, targetOf, type WorldCall } from './site.js';

const otherOwner = 'someone-else';

function seen({ id, name, labels, revision, foreign, process }: Thing, now: number): Resource {
  const running = process !== null && now < process.endsAt;
  return { id, name, labels: foreign ? { ...labels, owner: otherOwner } : labels, revision: String(revision), running };
}

/** Each differs from what is sought in as little as it can. */
function lookalike(index: number, name: string, labels: Partial<Labels>): Resource {
  const base = { id: `lookalike-${index}`, name, revision: '1' };
  if (index % 3 === 0) return { ...base, labels: { ...labels, owner: otherOwner } };
  if (index % 3 === 1 && labels.run !== undefined) return { ...base, labels: { ...labels, run: `${labels.run}-2` } };
  return { ...base, name: `${name}-${index}`, labels: { ...labels, owner: otherOwner } };
}

function create(site: Site, { name, labels, idempotencyKey: key }: Intent, now: number): Answer {
  const { idempotentCreate = true, shared, readLagMs = 0, oneTimeSecret = false } = site.traits;
  const earlier = idempotentCreate && !shared ? site.things.find((thing) => thing.key === key) : undefined;
  const thing: Thing = earlier ?? {
    id: `${site.resource}-${site.things.length + 1}`,
    name,
    labels,
    key,
    revision: 1,
    alive: true,
    foreign: false,
    visibleAt: now + readLagMs,
    goneAt: null,
    executes: 0,
    shutOut: false,
    process: null,
  };
  const next = earlier ? site : { ...site, things: [...site.things, thing] };
  return { site: next, reply: { kind: 'created', id: shared ? name : thing.id, hasSecrets: oneTimeSecret } };
}

function remove(site: Site, thing: Thing, fault: Fault | undefined, now: number): Answer {
  const reply = { kind: 'deleted', found: true } as const;
  if (fault?.fault === 'ignored') return { site, reply };
  const counted = thing.foreign ? { ...site, foreignDeleted: site.foreignDeleted + 1 } : site;
  // While a slow delete is under way, another changes nothing.
  if (thing.goneAt !== null) return { site: counted, reply };
  const change = fault?.fault === 'slow' ? { goneAt: now + (fault.ms ?? defaultFaultMs) } : { alive: false };
  return { site: changed(counted, thing, change), reply };
}

function capture(site: Site, intent: Intent, now: number): Answer {
  const active = site.things.findLast(({ alive, visibleAt }) => alive && now >= visibleAt);
  const baseline = site.traits.splitRollout ? ['v1', 'v2'] : ['v1'];
  const ids = active ? [active.id] : baseline;
  const snapshot: Snapshot = { versions: ids.map((id) => ({ id, percentage: 100 / ids.length })) };
  const foreign = active === undefined || active.foreign || active.name !== intent.name;
  return { site, reply: { kind: 'captured', snapshot, foreign, manualRestore: `deploy ${site.resource} ${ids[0]}` } };
}

/** What a provider does with a call that reaches it. Undefined for the calls that only a host takes. */
export function answerProvider(site: Site, call: WorldCall, fault: Fault | undefined, now: number): Answer | undefined {
  const thing = targetOf(site, call);
  const incomplete = fault?.fault === 'incomplete';
  switch (call.call) {
    case 'create':
      return create(site, call.intent, now);
    case 'change':
      if (site.things.some(({ alive, name }) => alive && name !== call.intent.name)) {
        return failure(site, 'refused', '409 another run is staged');
      }
      return create(site, call.intent, now);
    case 'capture':
      return incomplete ? failure(site, 'unknown', 'the answer was cut short') : capture(site, call.intent, now);
    case 'inspect': {
      if (incomplete) return failure(site, 'unknown', 'the provider cannot tell');
      const resource = thing && now >= thing.visibleAt ? seen(thing, now) : null;
      return {
        site,
        reply: {
          kind: 'inspected',
          resource: call.id.startsWith('lookalike-') ? { ...lookalike(0, '', {}), id: call.id } : resource,
        },
      };
    }
    case 'list': {
      if (incomplete) return { site, reply: { kind: 'listed', resources: [], complete: false } };
      const similar = Array.from({ length: site.traits.lookalikes ?? 0 }, (_, index) =>
        lookalike(index, call.name ?? 'closeout', call.labels),
      );
      const real = site.things.filter(({ alive, visibleAt }) => alive && now >= visibleAt).map((one) => seen(one, now));
      return { site, reply: { kind: 'listed', resources: [...similar, ...real], complete: true } };
    }
    case 'delete': {
      const counted = call.revision === null ? { ...site, unguardedDeletes: site.unguardedDeletes + 1 } : site;
      if (call.id.startsWith('lookalike-')) {
        return {
          site: { ...counted, foreignDeleted: site.foreignDeleted + 1 },
          reply: { kind: 'deleted', found: true },
        };
      }
      if (thing === undefined) return { site: counted, reply: { kind: 'deleted', found: false } };
      if (call.revision !== null && call.revision !== String(thing.revision))
        return failure(site, 'stale', '412 stale revision');
      return remove(counted, thing, fault, now);
    }
    case 'restore':
      if (thing?.foreign) return failure(site, 'refused', '409 someone else has deployed since');
      return thing ? remove(site, thing, fault, now) : { site, reply: { kind: 'deleted', found: true } };
    default:
      return undefined;
  }
}
