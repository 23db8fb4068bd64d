import { typeFor } from '../machines/position.js';
import type { ResourceState } from '../machines/resource/states.js';
import type { TaskState } from '../machines/task/states.js';
import type { UsageState } from '../machines/usage/states.js';
import type { ResourceStatus } from '../projections/record.js';
import type { BareMoment } from './moment.js';

/** For each of the chart's outcomes, what the record may give as the reason, or else as the outcome. */
const outcomes: Readonly<Partial<Record<TaskState, readonly string[]>>> = {
  succeeded: ['success'],
  failed: ['exit-code', 'killed', 'integrity'],
  timedOut: ['timeout'],
  unavailable: ['sandbox-unavailable'],
  unresolved: ['platform-loss', 'no-report'],
  cancelled: ['cancelled', 'idle'],
};

/** Any state that is not listed is `unconfirmed`. */
const statuses: Readonly<Partial<Record<ResourceState, readonly ResourceStatus[]>>> = {
  planned: ['not-attempted'],
  captured: ['not-attempted'],
  present: ['present'],
  waiting: ['present'],
  needsReconciliation: ['present', 'unconfirmed'],
  inspecting: ['present', 'unconfirmed'],
  gone: ['removed', 'absent', 'restored'],
  notAttempted: ['not-attempted'],
  notCreated: ['not-created'],
  absentAfterExpiry: ['absent-after-expiry'],
  writtenOff: ['written-off'],
};

const usages: Readonly<Partial<Record<UsageState, string>>> = {
  reserved: 'estimated',
  released: 'pending',
  reconciled: 'reconciled',
};

/** The first thing on which the chart and the record differ. */
export function disagreement({ state, record, readings }: BareMoment): string | undefined {
  const { position, plan } = state;
  const { task, artifacts, cleanup, usage } = record;
  const differ = (region: string, said: unknown): string =>
    `the chart has the ${region} ${position.value[region]}, and the record ${said}`;

  const ending = task.reason ?? task.outcome;
  if (!(outcomes[position.value.task]?.includes(ending ?? '') ?? ending === null)) return differ('task', ending);
  if (task.parked !== (position.value.task === 'parked')) return differ('task', `parked: ${task.parked}`);
  const saved = position.is('artifacts', 'settled') ? position.value.artifacts : 'pending';
  if (artifacts.status !== saved) return differ('artifacts', artifacts.status);
  if (artifacts.held !== position.is('artifacts', 'resting')) return differ('artifacts', `held: ${artifacts.held}`);
  if (usage.status !== usages[position.value.usage]) return differ('usage', usage.status);

  let allSettled = true;
  for (const { resource, deleteAfter = [] } of plan.inventory) {
    const { status, resting, waitingFor } = cleanup.resources[resource] ?? {};
    if (!(statuses[position.of(resource)] ?? ['unconfirmed']).includes(status ?? 'present'))
      return differ(resource, status);
    if (resting !== position.is(resource, 'resting')) return differ(resource, `resting: ${resting}`);
    const waitsFor =
      position.of(resource) === 'waiting' ? deleteAfter.filter((other) => !position.is(other, 'settled')) : [];
    if (waitingFor?.length !== waitsFor.length || waitsFor.some((other, index) => other !== waitingFor[index]))
      return differ(resource, `waiting for ${waitingFor}`);
    allSettled &&= position.is(resource, 'settled');
  }
  if (allSettled === (cleanup.status === 'unresolved'))
    return `the record has cleanup ${cleanup.status}, and the chart does not`;

  const moving = plan.inventory.some(
    ({ resource }) =>
      position.of(resource) !== 'waiting' && position.follow(typeFor(resource, 'resource.readSent')) !== null,
  );
  if (record.phase === 'needs-reconciliation')
    return moving ? 'the record is at rest, and the chart is not' : undefined;
  return readings.isOpenAtRest ? `the chart is at rest, and the record ${record.phase}` : undefined;
}
