import { setTimeout as sleep } from 'node:timers/promises';
import { findRun, pollMs } from '../../controller/log/history.js';
import { CloseoutError } from '../../events/errors.js';
import { policy } from '../../events/policy.js';
import { hostIn } from '../../events/request.js';
import { configFlag } from '../../projections/next-steps.js';
import type { Head } from '../../stores/store.js';
import type { CliContext } from '../context.js';
import { warn } from '../streams.js';
import { activityReader, pausedNote } from './driver.js';

/** How long a run may have no driver, since one may be taking it over. A worker may need much longer. */
const handoverMs = 2000;
/** How long the store may be away before a wait fails. */
const outageMs = 60_000;

/** Makes a read, and again through a short outage of the store, which a long wait is likely to meet. */
export async function patiently<Result>(read: () => Promise<Result>): Promise<Result> {
  const giveUpAt = performance.now() + outageMs;
  for (let tries = 0; ; tries++) {
    try {
      return await read();
    } catch (error) {
      const isOutage = error instanceof CloseoutError && error.code === 'store-unavailable';
      if (!isOutage || performance.now() > giveUpAt) throw error;
      if (tries === 0) warn(`waiting for the store. ${error.message}`);
      await sleep(1000);
    }
  }
}

/** The run has no driver, and none is likely to come. */
export class NoDriver extends Error {}

/**
 * A run's head, again and again, until the run is closed or at rest. It only reads, so it needs no backend. It says why
 * a wait may be long, and throws `NoDriver` rather than wait for ever.
 */
export async function* watch(context: CliContext, runId: string): AsyncIterable<Head> {
  const plan = await context.planOf(runId);
  const activityOf = activityReader(context);
  const said = new Set<string>();
  let stuckAt: number | undefined;
  for (; ; await sleep(pollMs)) {
    const head = await patiently(() => findRun(context.store, runId));
    yield head;
    if (!head.summary?.open || head.summary.resting) return;

    const activity = await patiently(() => activityOf(head));
    stuckAt = activity === 'stuck' ? (stuckAt ?? performance.now()) : undefined;
    if (stuckAt !== undefined && performance.now() - stuckAt > (plan.queued ? policy.restMs : handoverMs)) {
      const why = head.summary.parkedUntil === undefined ? 'has no driver' : 'is due to end, and has no driver';
      throw new NoDriver(`Run ${runId} ${why}. Run: closeout cleanup ${runId}${configFlag(plan)}`);
    }
    const note = {
      driven: pausedNote(head),
      queued: `run ${runId} waits for a worker`,
      parked: hostIn(plan.inventory)
        ? `run ${runId} is an open session, so this waits until it is finished`
        : `run ${runId} has its resources in use, so this waits until they are released`,
      stuck: plan.queued ? `run ${runId} has no driver, and waits for a worker` : undefined,
    }[activity];
    if (note !== undefined && !said.has(note)) warn(note);
    said.add(note ?? '');
  }
}
