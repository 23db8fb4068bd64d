import { defaultLogger, type WorkerLogger } from '../../controller/worker/log.js';
import { advised } from '../advice.js';
import { backendCalled } from '../choose-backend.js';
import { loadConfig, onError } from '../config.js';
import type { CommonFlags } from '../flags/run.js';
import { loadWorker, namedBlobs, openQueuedStore } from '../open-store.js';
import { aborted, catchInterrupts } from '../signals.js';
import { duration } from '../text/words.js';

interface WorkerFlags extends CommonFlags {
  readonly backend?: readonly string[];
  readonly concurrency?: number;
  readonly grace?: number;
  readonly sweepEvery?: number;
  readonly budget?: number;
  readonly health?: { readonly port: number; readonly host?: string };
}

/** This grace leaves time to hand runs over within the 30 s that Kubernetes gives a pod by default. */
const defaultGraceMs = 20_000;

/** The same logger, in whose line for a stuck run the commands work as printed. */
function advising(logger: WorkerLogger): WorkerLogger {
  const complete = (text: unknown): unknown => (typeof text === 'string' ? advised(text) : text);
  return {
    info: logger.info.bind(logger),
    error: logger.error.bind(logger),
    warn(fields, message) {
      const isStuck = fields.event === 'run.stuck';
      logger.warn(
        isStuck ? { ...fields, cause: complete(fields.cause), next: complete(fields.next) } : fields,
        message,
      );
    },
  };
}

export async function worker(flags: WorkerFlags): Promise<number> {
  const { concurrency, sweepEvery: sweepEveryMs, grace: graceMs = defaultGraceMs, health } = flags;
  const config = await loadConfig(flags);
  // A worker that is set up for sandboxes must not also run whatever is queued for `local` on its own machine.
  const [first = 'local', ...others] = new Set(flags.backend ?? config.backends.map(({ name }) => name));
  const backend = await backendCalled(config, first);
  const backends = await Promise.all(others.map((name) => backendCalled(config, name)));
  const budgetMicros = flags.budget ?? config.options.budgetMicros;
  const logger = advising(await defaultLogger());
  const options = { ...config.options, backend, backends, budgetMicros, concurrency, sweepEveryMs, logger, health };
  // The command line's own hook would print each error a second time, as text among the lines of JSON.
  if (options.onError === onError) options.onError = undefined;

  const store = await openQueuedStore(flags);
  const { signal, secondInterrupt } = catchInterrupts();
  try {
    const started = await (await loadWorker()).startWorker({ ...options, store });
    const names = [first, ...others];
    const facts = { event: 'worker.started', backends: names, health: started.healthUrl };
    logger.info(facts, `the worker is taking runs for ${names.join(', ')}`);
    if (namedBlobs(flags) === undefined)
      logger.warn({ event: 'blobs.unshared' }, 'input, artifacts and output stay on this machine; --blobs shares them');
    await aborted(signal);
    const draining = `draining: runs under way have ${duration(graceMs)}, and then pass to a worker that reaches them`;
    logger.info({ event: 'worker.stopping', graceMs }, draining);
    // Exiting at once is safe: the worker's leases and jobs expire, and other workers take its runs.
    void secondInterrupt.then(() => process.exit(130));
    await started.stop({ graceMs });
    return 0;
  } finally {
    await store.close();
  }
}
