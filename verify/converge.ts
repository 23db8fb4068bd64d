import type { Controller } from '../controller/controller.js';
import type { RunRecord } from '../projections/record.js';
import { backoffMs } from '../util/backoff.js';
import { type Clock, sleep } from '../util/clock.js';
import type { Crashable } from './crashable.js';

const rounds = 8;

/** Does what a record's `next` says, short of giving up artifacts, and writes off only what has changed owner. */
async function followAdvice(system: Crashable, clock: Clock, { runId }: RunRecord): Promise<void> {
  const actions: Record<string, (controller: Controller) => Promise<unknown>> = {
    cleanup: (controller) => controller.cleanup({ runId }),
    'resolve-attempt': (controller) => controller.resolveAttempt(runId),
  };
  for (const [name, act] of Object.entries(actions)) {
    const steps = (await system.controller.record(runId)).next.filter((step) => step.do === name);
    if (steps.length === 0) continue;
    await sleep(
      clock,
      Math.max(...steps.map(({ notBefore }) => (notBefore ? Date.parse(notBefore) - clock.now() : 0))),
    );
    await system.toRest(act);
  }
  const { next, cleanup } = await system.controller.record(runId);
  if (next.length > 0 && next.every(({ region }) => cleanup.resources[region]?.foreign)) {
    await system.toRest((controller) => controller.writeOff(runId, 'it changed owner'));
  }
}

/** Plays the operator until every run is closed. It says what is still open if that takes too long. */
export async function converge(system: Crashable, clock: Clock): Promise<string | undefined> {
  for (let round = 0; ; round++) {
    const open: RunRecord[] = [];
    for await (const record of system.controller.list({ open: true })) open.push(record);
    const [first] = open;
    if (first === undefined) return undefined;
    if (round === rounds)
      return `${first.runId} is still ${first.phase} after ${rounds} rounds of the commands that it names`;
    for (const record of open) await followAdvice(system, clock, record);
    await sleep(clock, backoffMs({ firstMs: 60_000, maxMs: Infinity }, round));
  }
}
