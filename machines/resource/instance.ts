import type { Failure, Reply } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import { type RunState, resourceContext } from '../state.js';

// An address is not an identity: every machine has a /var/run/docker.sock, and a cluster can be remade at one URL. So a
// resource is bound to the instance that answers before its create, and no other instance's word about it counts.

export function otherInstance(resource: string, bound: string, answering: string | undefined): string {
  return `the ${resource} belongs to ${bound}, but ${answering ?? 'an unnamed instance'} answers at its address`;
}

/** Whether a read's reply counts only if the bound instance gave it. Finding the resource by its id speaks for itself. */
export function needsInstance(reply: Reply): reply is Extract<Reply, { kind: 'inspected' | 'listed' | 'captured' }> {
  return reply.kind === 'inspected' ? reply.resource === null : reply.kind === 'listed' || reply.kind === 'captured';
}

/** The failure that takes the place of a create or a change that would go to another instance. */
export function misdirectedCreate(resource: string, bound: string, answering: string): Failure | undefined {
  if (answering === bound) return undefined;
  return { kind: 'try-later', message: `not sent: ${otherInstance(resource, bound, answering)}` };
}

/** When a provider was asked which instance answers, and when it said. */
export interface Identified {
  readonly askedAt: number;
  readonly answeredAt: number;
}

/**
 * Whether the answer that bound a resource also serves the create that follows it. An answer may be as old as its
 * question took, so it serves for that long again, and a second at most. That spares a slow engine one question.
 */
export function isStillFresh({ askedAt, answeredAt }: Identified, now: number): boolean {
  return now >= answeredAt && now - answeredAt < Math.min(answeredAt - askedAt, 1000);
}

/** What shows that a driver reaches a resource: its instance answers or, if it was never bound, a read finds its id. */
export interface Reach {
  readonly resource: string;
  readonly instance?: string;
  readonly id?: string;
}

/**
 * What a driver must reach before it takes a run over. Elsewhere every call would fail, and a healthy task would end as
 * unresolved. An unbound resource whose delete may have worked is not asked for, since no instance would show it.
 * Nor is an instance during its retry-after.
 */
export function mustReach({ plan, position, context }: RunState, events: readonly NewEvent[], now: number): Reach[] {
  const deleted = new Set<string>();
  for (const { type, data } of events)
    if (type === 'resource.deleteAccepted' || type === 'resource.deleteUnanswered') deleted.add(data.name);
  return plan.inventory
    .filter(({ resource }) => !position.is(resource, 'settled'))
    .map(({ resource }) => {
      const { instance, id, notBeforeAt } = resourceContext(context, resource);
      if (instance !== null) return now < notBeforeAt ? { resource } : { resource, instance };
      return id === null || deleted.has(resource) ? { resource } : { resource, id };
    });
}
