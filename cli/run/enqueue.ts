import type { Backend } from '../../backends/backend.js';
import { absentBackend, isAbsent } from '../../controller/runtime/absent-backend.js';
import { chooseBackend, onDemand } from '../choose-backend.js';
import { type Config, loadConfig } from '../config.js';
import { CliContext } from '../context.js';
import { badUsage } from '../failures.js';
import type { RunFlags } from '../flags/run.js';
import { namedBlobs, openQueuedStore } from '../open-store.js';
import { catchInterrupts } from '../signals.js';
import { printJson, stdout, warn } from '../streams.js';
import { requestOf } from './request.js';
import { ownStdin, unreadStdin } from './stdin.js';
import { unmatchedIncludes } from './warnings.js';

/** The backend that the flags name, which need not be known on this machine. */
async function backendOf(config: Config, flags: RunFlags): Promise<Backend> {
  const { backend: name } = flags;
  const known = ['local', ...onDemand.keys(), ...config.backends.map((backend) => backend.name)];
  if (name === undefined || known.includes(name)) return chooseBackend(config, flags);
  // A host passes over params that it does not know, and such a flag would then promise what nothing keeps.
  const flag = (['isolate', 'network', 'image', 'memory', 'cpus', 'user', 'mount'] as const).find((one) => flags[one]);
  if (flag !== undefined) {
    const advice = 'Add --config, or pass its own params, as in --param host.image=node:22.';
    throw badUsage(`Only its workers know whether the backend "${name}" takes --${flag}. ${advice}`);
  }
  const priced = flags.rate?.map(([resource]) => resource);
  return chooseBackend({ ...config, backends: [absentBackend(name, priced)] }, flags);
}

/** A queued run's input goes to shared storage, so the current folder is copied only if a flag asks for it. */
function inputFlag({ in: dir, include, exclude, git, from }: RunFlags): RunFlags['in'] {
  if (dir !== undefined || from !== undefined) return dir;
  return include || exclude || git ? '.' : false;
}

/** Logs a run for a worker, and prints its id. */
export async function enqueue(flags: RunFlags, argv: readonly string[]): Promise<number> {
  const config = await loadConfig(flags);
  const backend = await backendOf(config, flags);
  const input = inputFlag(flags);
  const request = requestOf({ ...flags, in: input }, argv, backend);
  const context = new CliContext(config, await openQueuedStore(flags));
  // A Ctrl-C is caught so that the part of the input that has been stored is removed again.
  const { signal, release, secondInterrupt } = catchInterrupts();
  void secondInterrupt.then(() => process.exit(130));
  try {
    const controller = context.controller(backend, { budgetMicros: flags.budget ?? config.options.budgetMicros });
    const runId = await controller
      .enqueue({ ...request, stdin: flags.stdin && ownStdin(signal) }, { signal })
      .catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error)))
      .finally(release);
    if (runId === undefined) return 130;
    for (const text of [...unmatchedIncludes(request), ...unreadStdin(flags)]) warn(text);
    if ((input || flags.stdin) && namedBlobs(flags) === undefined)
      warn('the input is stored on this machine, where only its own workers find it; --blobs shares it');
    const files = flags.from ? `the checkpoint of ${flags.from}` : input ? `${input} as it is now` : 'no files';
    const unchecked = isAbsent(backend) ? '. That backend is not known here, so a worker checks the request' : '';
    if (!flags.quiet) warn(`run ${runId} is queued for ${backend.name}, with ${files}${unchecked}`);
    await (flags.json ? printJson(await controller.record(runId)) : stdout.lines([runId]));
    return 0;
  } finally {
    await context.close();
  }
}
