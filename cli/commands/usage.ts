import type { Controller } from '../../controller/controller.js';
import type { ResourceStatus, RunRecord, UsageRecord } from '../../projections/record.js';
import { shellWord } from '../../views/job.js';
import { plain } from '../../views/plain.js';
import { inHistory } from '../context.js';
import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import type { Pair } from '../flags/values.js';
import { printJson, stdout, warn } from '../streams.js';
import { counted, duration, money, table, time } from '../text/words.js';

interface UsageFlags extends CommonFlags {
  readonly billed?: number;
  readonly budget?: number;
  /** The period, in epoch milliseconds. */
  readonly since?: number;
  readonly until?: number;
  readonly tag?: readonly Pair[];
  readonly byTag?: string;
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

type Totals = Record<UsageRecord['status'] | 'total', { runs: number; micros: number }>;

function noTotals(): Totals {
  const none = { runs: 0, micros: 0 };
  return { estimated: { ...none }, pending: { ...none }, reconciled: { ...none }, total: { ...none } };
}

const statuses = Object.keys(meanings) as UsageRecord['status'][];

function totalLines(totals: Totals, budgetMicros: number | null): string[] {
  const row = (name: keyof Totals, note: string): string[] => [
    name,
    counted(totals[name].runs, 'run'),
    money(totals[name].micros),
    note,
  ];
  const left =
    budgetMicros === null
      ? []
      : [['budget', '', money(budgetMicros), `${money(Math.max(0, budgetMicros - totals.total.micros))} left`]];
  return table([...statuses.map((status) => row(status, meanings[status])), row('total', ''), ...left]);
}

function groupLines(name: string, groups: readonly (Totals & { value: string | null })[]): string[] {
  const rows = groups.map((group) => [
    group.value === null ? '(none)' : shellWord(group.value),
    String(group.total.runs),
    ...[...statuses, 'total' as const].map((status) => money(group[status].micros)),
  ]);
  const heading = ['runs', ...statuses, 'total'].map((word) => word.toUpperCase());
  return [...table([[plain(name), ...heading], ...rows]), ''];
}

/** `list` counts its period back from its own clock, so it is asked for this much more, and the rest is dropped here. */
const marginMs = 60_000;

async function printTotals(controller: Controller, budgetMicros: number | null, flags: UsageFlags): Promise<number> {
  const { since, until, tag, byTag, json } = flags;
  const totals = noTotals();
  const byValue = new Map<string | null, Totals>();
  const damaged: string[] = [];
  for await (const { usage, tags, requestedAt } of controller.list({
    tags: tag && Object.fromEntries(tag),
    sinceMs: since === undefined ? undefined : Math.max(0, Date.now() - since) + marginMs,
    onDamaged: (runId) => damaged.push(runId),
  })) {
    const at = Date.parse(requestedAt);
    if (at < (since ?? -Infinity) || at >= (until ?? Infinity)) continue;
    const value = byTag !== undefined && Object.hasOwn(tags, byTag) ? (tags[byTag] ?? null) : null;
    const group = byValue.get(value) ?? noTotals();
    byValue.set(value, group);
    for (const sum of [totals[usage.status], totals.total, group[usage.status], group.total]) {
      sum.runs++;
      sum.micros += usage.committedMicros;
    }
  }
  const groups = [...byValue]
    .map(([value, group]) => ({ value, ...group }))
    .sort((a, b) => b.total.micros - a.total.micros || b.total.runs - a.total.runs);
  const [from, to] = [since, until].map((at) => (at === undefined ? undefined : new Date(at).toISOString()));
  const period = [from && `since ${time(from)}`, to && `before ${time(to)}`].filter(Boolean).join(' and ');
  if (json) {
    await printJson({ ...totals, budgetMicros, damaged, since: from, until: to, ...(byTag && { byTag, groups }) });
  } else {
    const heading = period ? [`Runs requested ${period}`, ''] : [];
    await stdout.lines([...heading, ...(byTag ? groupLines(byTag, groups) : []), ...totalLines(totals, budgetMicros)]);
  }
  if (damaged.length > 0) warn(`The totals leave out ${counted(damaged.length, 'damaged run')}. See "closeout audit".`);
  return damaged.length > 0 ? 1 : 0;
}

export function usage(flags: UsageFlags, prefix: string | undefined): Promise<number> {
  const { billed, budget, since, until, tag, byTag, json } = flags;
  const isPart = (since ?? until ?? tag) !== undefined;
  if (prefix === undefined && billed !== undefined)
    throw badUsage('A bill is for one run: closeout usage RUN --billed AMOUNT');
  if (prefix !== undefined && budget !== undefined) throw badUsage('A budget is for all runs. Leave out the run.');
  if (prefix !== undefined && (isPart || byTag))
    throw badUsage('A period or a tag is for many runs. Leave out the run.');
  if ((since ?? -Infinity) >= (until ?? Infinity)) throw badUsage('--since must be earlier than --until.');
  return inHistory(flags, async ({ general, config }) => {
    // The config's budget is for the whole history, so a part of that says nothing of what is left.
    const budgetMicros = budget ?? (isPart ? undefined : config.options.budgetMicros) ?? null;
    if (prefix === undefined) return printTotals(general, budgetMicros, flags);
    const runId = await general.find(prefix);
    const record = await (billed === undefined ? general.record(runId) : general.reconcileUsage(runId, billed));
    await (json ? printJson(record.usage) : stdout.lines(runLines(record)));
    return 0;
  });
}
