import type { SweepReport } from '../../controller/operations/sweep.js';
import type { Alert } from '../../controller/runtime/options.js';
import { backendCalled } from '../choose-backend.js';
import { loadConfig } from '../config.js';
import type { CommonFlags } from '../flags/run.js';
import { loadWorker, namedBlobs, openQueuedStore } from '../open-store.js';
import { aborted, catchInterrupts } from '../signals.js';
import { warn } from '../streams.js';
import { counted, duration, some } from '../text/words.js';

interface WorkerFlags extends CommonFlags {
  readonly backend?: readonly string[];
  readonly concurrency?: number;
  readonly grace?: number;
  readonly sweepEvery?: number;
  readonly budget?: number;
}

/** This grace leaves time to hand runs over within the 30 s that Kubernetes gives a pod by default. */
const defaultGraceMs = 20_000;

function onAlert({ scope, records }: Alert): void {
  const runs = `${counted(records.length, 'run')} came to rest in ${scope}: ${some(records.map(({ runId }) => runId))}`;
  warn(`${runs}. See "closeout list --stuck --summary".`);
}

function onSweep({ orphans, failed }: SweepReport): void {
  for (const { status, resource, id } of orphans)
    if (status !== 'kept-unexpired') warn(`sweep: ${status} ${resource} ${id}`);
  for (const { resource, scope, message } of failed) warn(`sweep: cannot list a ${resource} in ${scope}: ${message}`);
}

export async function worker(flags: WorkerFlags): Promise<number> {
  const { concurrency, sweepEvery: sweepEveryMs, grace: graceMs = defaultGraceMs } = flags;
  const config = await loadConfig(flags);
  // A worker that is set up for sandboxes must not also run whatever is queued for `local` on its own machine.
  const [first = 'local', ...others] = new Set(flags.backend ?? config.backends.map(({ name }) => name));
  const backend = await backendCalled(config, first);
  const backends = await Promise.all(others.map((name) => backendCalled(config, name)));
  const budgetMicros = flags.budget ?? config.options.budgetMicros;
  const options = { onAlert, ...config.options, backend, backends, budgetMicros, concurrency, sweepEveryMs, onSweep };

  const store = await openQueuedStore(flags);
  const { signal, secondInterrupt } = catchInterrupts();
  try {
    const started = await (await loadWorker()).startWorker({ ...options, store });
    if (namedBlobs(flags) === undefined) warn('artifacts and output stay on this machine; --blobs shares them');
    warn(`the worker is taking runs for ${[first, ...others].join(', ')}`);
    await aborted(signal);
    warn(`draining: runs under way have ${duration(graceMs)}, and then pass to other workers`);
    // Exiting at once is safe: the worker's leases and jobs expire, and other workers take its runs.
    void secondInterrupt.then(() => process.exit(130));
    await started.stop({ graceMs });
    return 0;
  } finally {
    await store.close();
  }
}
