import type { Controller } from '../controller/controller.js';
import type { RunRecord } from '../projections/record.js';
import { backoffMs } from '../util/backoff.js';
import { sleep } from '../util/clock.js';
import type { Fleet } from './fleet.js';

const rounds = 8;

/** Does what a record's `next` says, short of giving up artifacts, and writes off only what has changed owner. */
async function followAdvice(fleet: Fleet, { runId, phase }: RunRecord): Promise<void> {
  const { clock } = fleet;
  const actions: Record<'cleanup' | 'resolve-attempt', (controller: Controller) => Promise<unknown>> = {
    cleanup: (controller) => fleet.cleanup(controller, { runId }),
    'resolve-attempt': (controller) => controller.resolveAttempt(runId),
  };
  // A run that was left on its way names no command, and is listed as stuck.
  if (phase !== 'needs-reconciliation') await fleet.toRest(actions.cleanup);
  for (const [name, act] of Object.entries(actions)) {
    const steps = (await fleet.controller.record(runId)).next.filter((step) => step.do === name);
    if (steps.length === 0) continue;
    await sleep(
      clock,
      Math.max(...steps.map(({ notBefore }) => (notBefore ? Date.parse(notBefore) - clock.now() : 0))),
    );
    await fleet.toRest(act);
  }
  const { next, cleanup } = await fleet.controller.record(runId);
  if (next.length > 0 && next.every(({ region }) => cleanup.resources[region]?.foreign)) {
    await fleet.toRest((controller) => controller.writeOff(runId, 'it changed owner'));
  }
}

/** Plays the operator until every run is closed. It says what is still open if that takes too long. */
export async function converge(fleet: Fleet): Promise<string | undefined> {
  for (let round = 0; ; round++) {
    const open: RunRecord[] = [];
    for await (const record of fleet.controller.list({ open: true })) open.push(record);
    const [first] = open;
    if (first === undefined) return undefined;
    if (round === rounds)
      return `${first.runId} is still ${first.phase} after ${rounds} rounds of the commands that it names`;
    for (const record of open) await followAdvice(fleet, record);
    await sleep(fleet.clock, backoffMs({ firstMs: 60_000, maxMs: Infinity }, round));
  }
}
