import { CloseoutError, refuseUnknown } from '../../events/errors.js';
import type { Pin } from '../../events/report.js';
import { messageOf } from '../../util/message-of.js';
import type { Host } from '../host.js';
import { inputEntries } from '../input-files.js';
import { taskCalls } from '../protocol/calls.js';
import type { CallContext } from '../provider.js';
import { readingCalls } from '../read-files.js';
import { stateHome } from '../state-home.js';
import { treeOf } from '../tar.js';
import type { Target } from './container.js';
import { containerControls } from './control.js';
import { createContainer } from './create.js';
import { endpointOf } from './endpoint.js';
import { Engine } from './engine.js';
import { readWorkspace } from './files.js';
import { handshake } from './handshake.js';
import type { RegistryAuth } from './image.js';
import { EngineNames } from './instance.js';
import { Listings } from './listings.js';
import { checkSources } from './mounts.js';
import { deleteResource, inspectResource, listResources } from './resources.js';
import { type ContainerSettings, settingsOf } from './settings.js';
import { stage } from './stage.js';
import { WORKSPACE } from './supervisor.js';

/** The container settings here are defaults, which a request's host params override. */
export interface DockerHostOptions extends ContainerSettings {
  /** The engine's address: `unix:///path` or `tcp://host:port`. By default DOCKER_HOST, or else the Docker context's. */
  readonly dockerHost?: string;
  /** Credentials for pulls, by registry, such as `ghcr.io`. Docker Hub is `docker.io`. By default those of `docker login`. */
  readonly registryAuth?: RegistryAuth;
  /** What every container's handshake is known to say. */
  readonly pin?: Pin;
  /** How long a create whose answer is lost can still land. Default 30 s. Raise it for an engine that is slower. */
  readonly createWindowMs?: number;
  /** How long a pull may take. Default 30 minutes. */
  readonly pullTimeoutMs?: number;
}

export const hostOptionNames = [
  'image',
  'memoryBytes',
  'cpus',
  'network',
  'user',
  'mounts',
  'dockerHost',
  'registryAuth',
  'pin',
  'createWindowMs',
  'pullTimeoutMs',
] as const;

const PING_TIMEOUT_MS = 10_000;
/** For the calls that may read whole assets, the whole log or a whole folder. */
const READ_MS = 10 * 60_000;

/** A host that runs each task in a new container, on Docker Engine or Podman. */
export function dockerHost(options: DockerHostOptions = {}): Host {
  refuseUnknown('dockerHost', options, hostOptionNames);
  const { registryAuth = {}, createWindowMs = 30_000, pullTimeoutMs = 30 * 60_000 } = options;
  for (const [name, value] of Object.entries({ createWindowMs, pullTimeoutMs })) {
    if (Number.isInteger(value) && value > 0) continue;
    throw new CloseoutError('bad-request', `"${name}" must be a whole number of milliseconds above 0.`);
  }
  const engine = new Engine(endpointOf(options.dockerHost, process.env));
  const listings = new Listings();
  const names = new EngineNames(engine);
  const at = (id: string, { signal }: CallContext): Target => ({ engine, id, signal });
  const controlOf = containerControls();

  return {
    scope: engine.endpoint.scope,
    instance: ({ signal }) => names.read(signal),
    pin: options.pin,
    workspacePath: () => WORKSPACE,
    createWindowMs,
    timeoutsMs: { create: pullTimeoutMs + createWindowMs, handshake: READ_MS, output: READ_MS, listFiles: READ_MS },

    async check(params) {
      const { mounts } = settingsOf(options, params);
      await engine.ping(AbortSignal.timeout(PING_TIMEOUT_MS)).catch((cause: unknown) => {
        if (cause instanceof CloseoutError) throw cause;
        const advice = 'Start Docker or "podman system service", and set DOCKER_HOST to a socket that you may use.';
        throw new CloseoutError('bad-request', `${messageOf(cause).replace(/\.$/, '')}. ${advice}`, { cause });
      });
      await checkSources(engine, mounts, AbortSignal.timeout(PING_TIMEOUT_MS));
    },

    async create(intent, context) {
      const settings = settingsOf(options, context.params);
      return { id: await createContainer(engine, intent, { settings, registryAuth, createWindowMs }, context) };
    },
    inspect: (id, context) => inspectResource(at(id, context)),
    list: (query, _cursor, context) => listResources(engine, query, context.signal),
    delete(id, _revision, context) {
      listings.forget(id);
      return deleteResource(at(id, context));
    },

    handshake: (id, wanted, context) => handshake(at(id, context), [options.pin ?? {}, wanted], context),
    stage: (id, input, context, onStaged) =>
      stage(at(id, context), input && inputEntries(input, [stateHome()], context.signal), onStaged),
    ...taskCalls((id, context) => controlOf(at(id, context), context.count)),
    listFiles: (id, pattern, limit, context, listing) => listings.list(at(id, context), pattern, limit, listing),
    ...readingCalls(
      (id, path, maxBytes, context) => listings.read(at(id, context), path, maxBytes),
      (id, wanted, context) => listings.readMany(at(id, context), wanted),
    ),
    readWorkspace: (id, context) => readWorkspace(at(id, context)),
    writeWorkspace: (id, archive, context, onStaged) => stage(at(id, context), treeOf(archive), onStaged),
  };
}
