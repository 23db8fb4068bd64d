import type { Command, Failure, Reply } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import { plannedOf } from '../../events/request.js';
import { isOurs, type Snapshot } from '../../events/resource.js';
import { canonicalJson } from '../../util/canonical-json.js';
import type { RunState } from '../state.js';
import { resourceContext } from '../state.js';
import { needsInstance, otherInstance } from './instance.js';

/** What a read showed. */
type Sighting =
  | { readonly saw: 'ours'; readonly id: string; readonly revision: string | null }
  | { readonly saw: 'foreign' | 'nothing' };

function failed(name: string, call: Command['call'], error: Failure): NewEvent {
  const data = { name, call, error };
  const unanswered = error.kind === 'unknown';
  if (call === 'create' || call === 'change') {
    // A create has no revision, so "stale" promises nothing about it.
    return {
      type: unanswered || error.kind === 'stale' ? 'resource.createUnanswered' : 'resource.createRejected',
      data,
    };
  }
  if (call === 'delete' || call === 'restore') {
    return { type: unanswered ? 'resource.deleteUnanswered' : 'resource.deleteRejected', data };
  }
  return { type: 'resource.readFailed', data };
}

/** A read of a resource whose id is not known. */
function searched({ position, context }: RunState, name: string, sighting: Sighting): NewEvent {
  const stage = position.of(name);
  if (sighting.saw === 'ours') {
    return { type: stage === 'resolving' ? 'resource.uncovered' : 'resource.adopted', data: { name, id: sighting.id } };
  }
  if (stage === 'rulingOut') return { type: 'resource.ruledOut', data: { name } };
  if (sighting.saw === 'foreign') return { type: 'resource.seenForeign', data: { name } };
  // An empty search cannot tell "never created" from "still being created", and one listing may skip an entry.
  const { inFlight, searchAgainAt } = resourceContext(context, name);
  const final = inFlight?.final && searchAgainAt !== null;
  return { type: final ? 'resource.ruledOut' : 'resource.searchedEmpty', data: { name } };
}

function sighted(state: RunState, name: string, sighting: Sighting): NewEvent {
  const { id, inFlight, resendAt } = resourceContext(state.context, name);
  if (id === null) return searched(state, name, sighting);
  if (sighting.saw === 'ours') {
    if (state.context.now < resendAt) return { type: 'resource.stillPresent', data: { name } };
    return { type: 'resource.seenPresent', data: { name, revision: sighting.revision } };
  }
  if (sighting.saw === 'foreign') return { type: 'resource.seenForeign', data: { name } };
  return { type: inFlight?.early ? 'resource.notYetVisible' : 'resource.seenAbsent', data: { name } };
}

function baselineOf(name: string, snapshot: Snapshot, manualRestore: string): NewEvent {
  const { versions } = snapshot;
  if (versions.length === 1 && versions[0]?.percentage === 100) {
    return { type: 'resource.captured', data: { name, baseline: snapshot, manualRestore } };
  }
  const split = versions.map(({ id, percentage }) => `${id} at ${percentage}%`).join(', ') || 'no version';
  return failed(name, 'capture', {
    kind: 'refused',
    message: `the baseline must be one version at 100%, not ${split}`,
  });
}

export function interpretForResource(
  state: RunState,
  name: string,
  call: Command['call'],
  reply: Reply,
): NewEvent | undefined {
  const { id, baseline, instance } = resourceContext(state.context, name);
  const identity = { name: plannedOf(state.plan, name).name, labels: state.plan.labels };

  if (instance !== null && needsInstance(reply) && reply.instance !== instance) {
    return failed(name, call, { kind: 'unknown', message: otherInstance(name, instance, reply.instance) });
  }

  switch (reply.kind) {
    case 'identified':
      return { type: 'resource.bound', data: { name, instance: reply.instance } };
    case 'failed':
      return failed(name, call, reply.error);
    case 'created':
      return { type: 'resource.created', data: { name, id: reply.id, hasSecrets: reply.hasSecrets } };
    case 'deleted':
      return { type: reply.found ? 'resource.deleteAccepted' : 'resource.deleteMissed', data: { name } };
    case 'inspected': {
      const { resource } = reply;
      if (resource === null) return sighted(state, name, { saw: 'nothing' });
      const ours = resource.id === id && isOurs(resource, identity);
      return sighted(state, name, ours ? { saw: 'ours', id, revision: resource.revision } : { saw: 'foreign' });
    }
    case 'listed': {
      const match = reply.resources.find((resource) => isOurs(resource, identity));
      if (match !== undefined) return sighted(state, name, { saw: 'ours', id: match.id, revision: match.revision });
      if (!reply.complete) return failed(name, call, { kind: 'unknown', message: 'the listing was incomplete' });
      return sighted(state, name, { saw: 'nothing' });
    }
    case 'captured':
      if (baseline === null) return baselineOf(name, reply.snapshot, reply.manualRestore);
      if (canonicalJson(reply.snapshot) === canonicalJson(baseline)) return sighted(state, name, { saw: 'nothing' });
      return sighted(
        state,
        name,
        reply.foreign ? { saw: 'foreign' } : { saw: 'ours', id: identity.name, revision: null },
      );
    default:
      return undefined;
  }
}
