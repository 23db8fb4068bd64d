// The service itself, with no HTTP in it, so that ../model-based.js can drive it on a virtual clock.
import { createController } from 'closeout';

export function startJobs(options, onError) {
  const controller = createController(options);
  const report = (error) => error.code === 'closed' || onError(error);
  // Whatever the last process left open is resumed while this one serves.
  const resumed = controller.cleanup().catch(report);

  return {
    async submit(id, { argv, deadlineMs, artifacts }) {
      // The client chooses the id, so a request that it sends again joins the run and starts no other.
      const { runId, done } = await controller.start({ id, argv, deadlineMs, artifacts, input: null });
      done.catch(report);
      return { runId };
    },
    read: (id) => controller.record(id),
    follow: (id, from) => controller.follow(id, from),
    cancel: (id) => controller.cancel(id),
    async shutDown() {
      // Runs that outlast the grace stay in the log for the next process, and their tasks keep running.
      await controller.close({ graceMs: 200 });
      await resumed;
    },
  };
}
