import type { Controller } from '../../controller/controller.js';
import type { RunRequest } from '../../controller/requests/request.js';
import { chooseBackend } from '../choose-backend.js';
import { loadConfig } from '../config.js';
import { CliContext } from '../context.js';
import type { RunFlags } from '../flags/run.js';
import { openQueuedStore } from '../open-store.js';
import { catchInterrupts } from '../signals.js';
import { printJson, stdout, warn } from '../streams.js';
import { requestOf } from './request.js';
import { ownStdin, unreadStdin } from './stdin.js';

/** Undefined after a Ctrl-C, which is caught so that the part of the input that has come is removed from the store. */
async function enqueueWithStdin(controller: Controller, request: RunRequest): Promise<string | undefined> {
  const { signal, release } = catchInterrupts();
  return controller
    .enqueue({ ...request, stdin: ownStdin(signal) })
    .catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error)))
    .finally(release);
}

/** Logs a run for a worker, and prints its id. */
export async function enqueue(flags: RunFlags, argv: readonly string[]): Promise<number> {
  const config = await loadConfig(flags);
  const backend = await chooseBackend(config, flags);
  // The worker copies the input later, on its own machine, so the current folder is used only if a flag asks for it.
  const input = flags.in ?? (flags.include || flags.exclude ? '.' : false);
  const request = requestOf({ ...flags, in: input }, argv, backend);
  const context = new CliContext(config, await openQueuedStore(flags));
  try {
    const controller = context.controller(backend, { budgetMicros: flags.budget ?? config.options.budgetMicros });
    const runId = await (flags.stdin ? enqueueWithStdin(controller, request) : controller.enqueue(request));
    if (runId === undefined) return 130;
    for (const text of unreadStdin(flags)) warn(text);
    const copies = input === false ? 'nothing' : `${input} as it finds it`;
    if (!flags.quiet) warn(`run ${runId} is queued for ${backend.name}; its worker copies ${copies}`);
    await (flags.json ? printJson(await controller.record(runId)) : stdout.lines([runId]));
    return 0;
  } finally {
    await context.close();
  }
}
