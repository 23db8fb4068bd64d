import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import type { CallContext, Intent } from '../provider.js';
import { missingNetwork } from './boot.js';
import { needContainer } from './container.js';
import { type Engine, EngineError } from './engine.js';
import { ensureImage, type RegistryAuth } from './image.js';
import { MARKS_EXIT_LABEL, MEMORY_LABEL, SIGNING_KEY_LABEL, toEngineLabels } from './labels.js';
import { logConfigOf } from './log.js';
import { engineMounts, homeEnv } from './mounts.js';
import type { Settings } from './settings.js';
import { ENTRYPOINT, START_SIGNAL } from './supervisor.js';
import { writeVolumeIndex } from './volumes.js';

/** The part of the create window within which the request must leave. The rest is the engine's. */
const SEND_WITHIN = 1 / 3;
/** However short the window, an engine that is merely slow gets this long to answer. */
const MIN_ANSWER_MS = 60_000;

/** The image was pulled, but so slowly that too little of the create window is left to create the container. */
export class CreateWindowExpired extends ProviderError {}

/** Creates the container, and does not start it. */
export async function createContainer(
  engine: Engine,
  intent: Intent,
  options: { readonly settings: Settings; readonly registryAuth: RegistryAuth; readonly createWindowMs: number },
  context: CallContext,
): Promise<string> {
  const { settings, createWindowMs } = options;
  const calledAt = Date.now();
  await ensureImage(engine, settings.image, options.registryAuth, context);
  if (context.unwanted.aborted) throw new ProviderError('refused', 'The container is no longer needed.');
  // The window counts from the start of this call. After a slow pull, only a new call has enough of it left.
  if (Date.now() - calledAt > createWindowMs * SEND_WITHIN) {
    const message = `${settings.image} is ready, but too late for this try. The next one creates the container.`;
    throw new CreateWindowExpired('try-later', message, { resourceOnly: true });
  }

  // The controller's timeout for a create allows for a pull, so the request that creates the container gets a shorter
  // one.
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), Math.max(createWindowMs, MIN_ANSWER_MS)).unref();
  const signal = AbortSignal.any([context.signal, timeout.signal]);
  const dialect = await engine.dialect(signal);
  const send = (mode: 'blocking' | 'non-blocking'): Promise<{ Id: string }> => {
    const call = { query: { name: intent.name }, json: configOf(intent, settings, logConfigOf(dialect, mode)), signal };
    return engine.json('POST', '/containers/create', z.object({ Id: z.string().regex(/^[0-9a-f]{64}$/) }), call);
  };
  const { Id: id } = await send('blocking')
    .catch((error: unknown) => {
      // Docker adds its default log options to ours. This one cannot be taken away, and is refused with a blocking log.
      if (error instanceof EngineError && error.status === 400 && error.message.includes('max-buffer-size'))
        return send('non-blocking');
      throw error;
    })
    .catch((error: unknown) => {
      if (!(error instanceof EngineError)) throw error;
      // An earlier create may hold the name and not be visible yet, so a conflict does not mean that nothing exists.
      throw error.status === 409 ? unknownOutcome(error) : (missingNetwork(error, settings.network) ?? error);
    });
  const target = { engine, id, signal };
  try {
    await writeVolumeIndex(target, await needContainer(target));
  } catch (error) {
    throw unknownOutcome(error);
  }
  return id;
}

function unknownOutcome(cause: unknown): ProviderError {
  return new ProviderError('unknown', messageOf(cause), { cause, resourceOnly: true });
}

/**
 * The container's configuration. It holds nothing of the task, so `docker inspect` shows neither its commands nor its
 * variables.
 */
function configOf(intent: Intent, settings: Settings, logConfig: unknown): unknown {
  const { image, user, network, memoryBytes, cpus, mounts, allowNewPrivileges } = settings;
  return {
    Image: image,
    User: user,
    Entrypoint: ENTRYPOINT,
    Cmd: [],
    Env: homeEnv(mounts),
    WorkingDir: '/',
    StopSignal: START_SIGNAL,
    Healthcheck: { Test: ['NONE'] },
    Labels: {
      ...toEngineLabels(intent.labels),
      [SIGNING_KEY_LABEL]: randomBytes(32).toString('hex'),
      [MARKS_EXIT_LABEL]: 'true',
      [MEMORY_LABEL]: String(memoryBytes ?? 0),
    },
    HostConfig: {
      // An engine's defaults could add an init.
      Init: false,
      LogConfig: logConfig,
      SecurityOpt: [allowNewPrivileges ? 'no-new-privileges=false' : 'no-new-privileges'],
      NetworkMode: network,
      Mounts: engineMounts(mounts),
      Memory: memoryBytes,
      MemorySwap: memoryBytes,
      NanoCpus: cpus && Math.round(cpus * 1e9),
    },
  };
}
