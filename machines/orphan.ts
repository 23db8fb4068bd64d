import type { Command, Reply, ResourceCall } from '../events/command.js';
import { isHostCall } from '../events/command.js';
import type { PlannedResource } from '../events/request.js';
import type { Labels, Resource } from '../events/resource.js';
import type { ChartValue } from './chart.js';
import type { Due } from './due.js';
import { interpret } from './interpret.js';
import { pending } from './pending.js';
import { createPlan } from './plan.js';
import { initialState, type RunState, resourceContext } from './state.js';
import { step } from './step.js';

// An orphan is a resource with this owner's label and no open run. The sweep removes it by the rules of any resource's
// region, in a run that exists only in memory: its task has ended, and the orphan is its one resource.

/** Why the sweep leaves an orphan alone. */
export type Kept = 'kept-mismatch' | 'kept-unexpired' | 'kept-running';

/** What the sweep knows before it reads an orphan. */
export interface SweepRules extends Pick<PlannedResource, 'scope'> {
  readonly owner: string;
  /** The name that this provider's resource has in the run that its labels name. */
  readonly name: string;
  readonly tries?: number | undefined;
  readonly dryRun: boolean;
  /** How long to go on with one orphan. The next sweep takes up one that is not gone by then. */
  readonly patienceMs: number;
}

/** One orphan's removal, so far. */
export interface Removal {
  readonly run: RunState;
  readonly rules: SweepRules;
  /** The sweep waits for no call that is due after this. */
  readonly endsAt: number;
  readonly kept: Kept | undefined;
  readonly deleteSent: boolean;
}

export type OrphanCall = Due & { readonly command: Command & ResourceCall };

/** How a removal ended. `vanished`: the orphan was gone before any delete was sent. */
export type RemovalEnd = Kept | 'would-remove' | 'removed' | 'vanished' | 'unconfirmed';

function reasonToKeep({ name, labels, running }: Resource, rules: SweepRules, now: number): Kept | undefined {
  const { owner, run, expiry = '' } = labels;
  if (owner !== rules.owner || !run || !/^\d+$/.test(expiry) || name !== rules.name) return 'kept-mismatch';
  if (Number(expiry) * 1000 > now) return 'kept-unexpired';
  return running ? 'kept-running' : undefined;
}

/** The removal of a resource that a listing showed. A listing may be stale, so no delete rests on it. */
export function removalOf(listed: Resource, rules: SweepRules, now: number): Removal {
  const { owner, name, scope, tries } = rules;
  const labels: Labels = { owner, run: listed.labels.run ?? '', expiry: listed.labels.expiry ?? '' };
  const resources = [{ resource: 'host', name, scope, tries }];
  const plan = { ...createPlan({ runId: labels.run, owner, now, request: { phases: [] }, resources }), labels };
  const { position, context } = initialState(plan);
  const value: ChartValue<'host'> = { task: 'cancelled', artifacts: 'complete', usage: 'reserved', host: 'present' };
  const run: RunState = {
    plan,
    position: position.moved(value) ?? position,
    context: { ...context, now, resources: { host: { ...resourceContext(context, 'host'), id: listed.id } } },
  };
  return { run, rules, endsAt: now + rules.patienceMs, kept: reasonToKeep(listed, rules, now), deleteSent: false };
}

/** The next call to make about an orphan, or how its removal has ended. */
export function nextForOrphan({ run, rules, endsAt, kept, deleteSent }: Removal): OrphanCall | RemovalEnd {
  if (kept !== undefined) return kept;
  if (run.position.value.host === 'gone') return deleteSent ? 'removed' : 'vanished';
  const [due] = pending(run);
  if (due?.command === undefined || isHostCall(due.command) || due.at > Math.max(endsAt, run.context.now))
    return 'unconfirmed';
  return rules.dryRun && due.command.call === 'delete' ? 'would-remove' : { ...due, command: due.command };
}

/** The removal once the call from `nextForOrphan` has had its reply. */
export function orphanReplied(removal: Removal, due: OrphanCall, reply: Reply, now: number): Removal {
  const sent = step(removal.run, due.event, now)?.state ?? removal.run;
  const event = interpret(sent, due.command, reply);
  const seen = reply.kind === 'inspected' ? reply.resource : null;
  const mayDelete = seen !== null && event.type === 'resource.seenPresent';
  return {
    ...removal,
    run: step(sent, event, now)?.state ?? sent,
    kept:
      event.type === 'resource.seenForeign'
        ? 'kept-mismatch'
        : mayDelete
          ? reasonToKeep(seen, removal.rules, now)
          : undefined,
    deleteSent: removal.deleteSent || due.command.call === 'delete',
  };
}
