import type { Controller } from '../../controller/controller.js';
import type { ResourceStatus, RunRecord, UsageRecord } from '../../projections/record.js';
import { plain } from '../../views/plain.js';
import { inHistory } from '../context.js';
import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { printJson, stdout, warn } from '../streams.js';
import { counted, duration, money, table } from '../text/words.js';

interface UsageFlags extends CommonFlags {
  readonly billed?: number;
  readonly budget?: number;
}

const meanings: Record<UsageRecord['status'], string> = {
  estimated: 'reserved for open runs',
  pending: 'observed, or else the maximum, with the allowance for late charges, until the bill comes',
  reconciled: 'billed',
};

const whyUnmeasured: Partial<Record<ResourceStatus, string>> = {
  'absent-after-expiry': 'it may have existed unseen, so it counts at its maximum until the bill comes',
  'written-off': 'it was written off, so it counts at its maximum until the bill comes',
};

function runLines({ runId, cleanup, usage }: RunRecord): string[] {
  const { status, reservation, lateCharges, billedMicros, missing } = usage;
  const observed = Object.entries(usage.resources).map(([name, { lifetimeMs, observedMicros }]) =>
    lifetimeMs === null
      ? [plain(name), '?', whyUnmeasured[cleanup.resources[name]?.status ?? 'present'] ?? '']
      : [plain(name), money(observedMicros ?? 0), `over ${duration(lifetimeMs)}`],
  );
  const rows = table([
    ['modelled maximum', money(usage.modelledMaxMicros)],
    ['reservation', money(reservation.micros), reservation.status],
    ['late charges', money(lateCharges.micros), lateCharges.status],
    ...observed,
    ['billed', billedMicros === null ? '?' : money(billedMicros)],
    [
      'counts for',
      money(usage.committedMicros),
      missing.length > 0 ? `provisional; missing: ${missing.join(', ')}` : '',
    ],
  ]);
  return [`run ${runId}  usage ${status}`, '', ...rows.map((row) => `  ${row}`)];
}

async function printTotals(controller: Controller, budgetMicros: number | null, json = false): Promise<number> {
  const none = { runs: 0, micros: 0 };
  const byStatus = { estimated: { ...none }, pending: { ...none }, reconciled: { ...none } };
  const total = { ...none };
  const damaged: string[] = [];
  for await (const { usage } of controller.list({ onDamaged: (runId) => damaged.push(runId) })) {
    for (const sum of [byStatus[usage.status], total]) {
      sum.runs++;
      sum.micros += usage.committedMicros;
    }
  }
  const left =
    budgetMicros === null
      ? []
      : [['budget', '', money(budgetMicros), `${money(Math.max(0, budgetMicros - total.micros))} left`]];
  const rows = (Object.keys(meanings) as UsageRecord['status'][]).map((status) => {
    const { runs, micros } = byStatus[status];
    return [status, counted(runs, 'run'), money(micros), meanings[status]];
  });
  if (json) await printJson({ ...byStatus, total, budgetMicros, damaged });
  else await stdout.lines(table([...rows, ['total', counted(total.runs, 'run'), money(total.micros), ''], ...left]));
  if (damaged.length > 0) warn(`The totals leave out ${counted(damaged.length, 'damaged run')}. See "closeout audit".`);
  return damaged.length > 0 ? 1 : 0;
}

export function usage(flags: UsageFlags, prefix: string | undefined): Promise<number> {
  const { billed, budget, json } = flags;
  if (prefix === undefined && billed !== undefined)
    throw badUsage('A bill is for one run: closeout usage RUN --billed AMOUNT');
  if (prefix !== undefined && budget !== undefined) throw badUsage('A budget is for all runs. Leave out the run.');
  return inHistory(flags, async ({ general, config }) => {
    if (prefix === undefined) return printTotals(general, budget ?? config.options.budgetMicros ?? null, json);
    const runId = await general.find(prefix);
    const record = await (billed === undefined ? general.record(runId) : general.reconcileUsage(runId, billed));
    await (json ? printJson(record.usage) : stdout.lines(runLines(record)));
    return 0;
  });
}
