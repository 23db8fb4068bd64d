import { type Fault, faultFits } from '../fake-backend/faults.js';
import {
  changed,
  emptyProviderState,
  type FakeProviderState,
  type FakeResource,
} from '../fake-backend/provider-state.js';
import { answer, settled } from '../fake-backend/world.js';
import { startProcess } from '../fake-backend/world-host.js';
import {
  nextForOrphan,
  orphanReplied,
  type Removal,
  type RemovalEnd,
  removalOf,
  type SweepRules,
} from '../machines/orphan.js';
import { firstFalse } from './checks/gates.js';
import type { Violation } from './monitor.js';
import { tries } from './system/model.js';

// The sweep's removal of one orphan, against the fake world. A removal gives up after some seconds, so this search can
// keep real times and still end.

const start = 1_000_000;
/** Far more than a removal that ends can have. */
const maxStates = 200_000;
const rules: SweepRules = {
  owner: 'us',
  name: 'closeout-run-host',
  scope: 'fake',
  tries,
  dryRun: false,
  patienceMs: 15_000,
};
const labels = { owner: 'us', run: 'run', expiry: String(start / 1000) };
const working = startProcess({ durationMs: 1e9 }, 1e9, 0);

/** What an orphan may be, each with whether the sweep is to remove it. */
const kinds: Readonly<Record<string, readonly [Partial<FakeResource>, removable: boolean]>> = {
  'expired and idle': [{}, true],
  unexpired: [{ labels: { ...labels, expiry: String(start / 1000 + 100) } }, false],
  'still running': [{ process: working }, false],
  "another owner's": [{ foreign: true }, false],
  'under another name': [{ name: 'closeout-run-host-2' }, false],
  'with no run label': [{ labels: { ...labels, run: '' } }, false],
  'with no number as its expiry': [{ labels: { ...labels, expiry: '' } }, false],
};

const faults: readonly Fault[] = [
  ...(
    [
      'unavailable',
      'refused',
      'request-lost',
      'response-lost',
      'incomplete',
      'stale-revision',
      'ignored',
      'vanished',
      'relabelled',
    ] as const
  ).map((fault) => ({ fault })),
  { fault: 'slow', ms: 3000 },
  { fault: 'late', ms: 3000 },
  { fault: 'rate-limited', ms: 3_600_000 },
];

interface Point {
  readonly removal: Removal;
  readonly provider: FakeProviderState;
  readonly now: number;
  readonly removable: boolean;
  readonly faultless: boolean;
  readonly path: readonly string[];
}

/** Each pair of what the listing showed and what the orphan is by now, since a listing may be stale. */
function startingPoints(): Point[] {
  const intent = { name: rules.name, labels, idempotencyKey: 'key', expiresAt: start, dependencies: {} };
  const made = answer(emptyProviderState('host', {}), { call: 'create', intent }, undefined, 0).provider;
  const [plain] = made.created as [FakeResource];
  const points: Point[] = [];
  for (const [listedAs, [listed, listedRemovable]] of Object.entries(kinds)) {
    const { reply } = answer(changed(made, plain, listed), { call: 'inspect', id: plain.id }, undefined, start);
    if (reply.kind !== 'inspected' || reply.resource === null) continue;
    for (const [kind, [actual, removable]] of Object.entries(kinds)) {
      for (const dryRun of [false, true]) {
        const removal = removalOf(reply.resource, { ...rules, dryRun }, start);
        const path = [`* the orphan is listed as ${listedAs}, and is ${kind}${dryRun ? '; it is a dry run' : ''}`];
        points.push({
          removal,
          provider: changed(made, plain, actual),
          now: start,
          removable,
          faultless: removable && listedRemovable,
          path,
        });
      }
    }
  }
  return points;
}

function wrongEnd(end: RemovalEnd, { removal, provider, faultless }: Point): Violation | undefined {
  const [orphan] = provider.created;
  if ((end === 'removed' || end === 'vanished') && orphan?.alive) {
    return { invariant: 'verified-means-absent', message: `the orphan exists, and is called ${end}` };
  }
  if (end === 'vanished' && orphan?.deleted)
    return { invariant: 'record-consistent', message: 'the sweep removed an orphan, and does not say so' };
  const wanted = removal.rules.dryRun ? 'would-remove' : 'removed';
  return faultless && end !== wanted
    ? { invariant: 'does-the-job', message: `with no fault, the orphan is ${end}` }
    : undefined;
}

export interface SweepSearch {
  readonly states: number;
  readonly transitions: number;
  readonly violation: (Violation & { readonly timeline: readonly string[] }) | undefined;
}

/** Every way in which the removal of an orphan can go, with any number of faults. */
export function searchSweep(): SweepSearch {
  const queue = startingPoints();
  const seen = new Set<string>();
  let transitions = 0;
  const result = (violation?: Violation, timeline: readonly string[] = []): SweepSearch => ({
    states: seen.size,
    transitions,
    violation: violation && { ...violation, timeline },
  });

  for (const point of queue) {
    const { removal, removable, path } = point;
    const key = JSON.stringify([
      removal.run.position.value,
      removal.run.context.resources,
      point.now,
      removal.kept,
      removal.deleteSent,
      removal.rules,
      point.provider,
      removable,
      point.faultless,
    ]);
    if (seen.has(key)) continue;
    seen.add(key);
    if (seen.size > maxStates)
      return result({ invariant: 'eventually-closed', message: 'the removal of an orphan does not end' }, path);
    const next = nextForOrphan(removal);
    if (typeof next === 'string') {
      const violation = wrongEnd(next, point);
      if (violation) return result(violation, path);
      continue;
    }

    const now = Math.max(point.now, next.at);
    const { command } = next;
    const forbidden = firstFalse({
      'a call that is neither a read nor a delete': command.call === 'inspect' || command.call === 'delete',
      'a delete in a dry run': command.call !== 'delete' || !removal.rules.dryRun,
      'a delete of an orphan that is to be kept': command.call !== 'delete' || removable,
      'a call long after it should have moved on': now <= start + rules.patienceMs,
    });
    if (forbidden || (command.call !== 'inspect' && command.call !== 'delete'))
      return result({ invariant: 'gates-kept', message: `the sweep makes ${forbidden}` }, path);
    for (const fault of [undefined, ...faults.filter((one) => faultFits(one.fault, command.call))]) {
      const { provider, reply } = answer(settled(point.provider, now), command, fault, now);
      const step = [...path, `  ${command.call}${fault ? `, with the fault ${fault.fault}` : ''}`];
      if (provider.foreignDeleted + provider.unguardedDeletes > 0) {
        return result(
          { invariant: 'only-our-own', message: "the sweep deletes someone else's resource, or sends no revision" },
          step,
        );
      }
      transitions++;
      queue.push({
        removal: orphanReplied(removal, next, reply, now),
        provider,
        now,
        removable,
        faultless: point.faultless && !fault,
        path: step,
      });
    }
  }
  return result();
}
