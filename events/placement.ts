import type { NewEvent } from './event.js';
import type { Plan } from './request.js';

/** The scope of a queued run's resource that only its worker can name, such as that worker's own engine. */
export const anyWorker = 'any worker';

/** The plan after an event. Only the `run.resumed` that places a queued run changes it. */
export function planAfter(plan: Plan, event: NewEvent | undefined): Plan {
  if (event?.type !== 'run.resumed' || event.data.placement === undefined) return plan;
  const { pin, ...own } = event.data.placement;
  return { ...plan, ...own, request: { ...plan.request, pin } };
}
