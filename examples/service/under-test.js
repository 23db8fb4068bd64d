// How checkService reaches the service in jobs.js.
import { startJobs } from './jobs.js';

export function jobsUnderTest({ options }) {
  const jobs = startJobs(options, () => {});
  return {
    submit: (id, argv) => jobs.submit(id, { argv }),
    async read(id) {
      const { task, cleanup } = await jobs.read(id);
      return { outcome: task.outcome, cleanedUp: cleanup.status === 'verified' };
    },
    cancel: jobs.cancel,
    shutDown: jobs.shutDown,
  };
}
