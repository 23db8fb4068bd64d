import { ProviderError } from '../../events/errors.js';
import { checkSource, homeFoldersAbove, type Mount, TASK_HOME } from '../mounts.js';
import type { Entry } from './archive.js';
import type { Container } from './container.js';
import { type Engine, orNull } from './engine.js';

const VOLUME_NAME = /^[a-zA-Z0-9][\w.-]*$/;
/** An anonymous volume and a volume index are removed with their container. */
const TEMPORARY_VOLUME = /^(closeout-)?[0-9a-f]{64}$/;

const isVolume = (source: string): boolean => !source.startsWith('/');

export function checkNames({ source, target }: Mount): void {
  // Podman takes what follows a comma for an option, and so could mount another folder.
  if (`${source}${target}`.includes(',')) {
    throw new ProviderError('refused', `Cannot mount ${source} at ${target} in a container. Use paths with no comma.`);
  }
  if (isVolume(source) && (!VOLUME_NAME.test(source) || TEMPORARY_VOLUME.test(source))) {
    throw new ProviderError(
      'refused',
      `Cannot mount ${source}. Give an absolute path, or a volume that you have named.`,
    );
  }
}

/** An engine would make a missing volume, which no run then owns. A path on another machine is left to its engine. */
export async function checkSources(
  engine: Engine,
  mounts: readonly Required<Mount>[],
  signal: AbortSignal,
): Promise<void> {
  for (const mount of mounts) {
    const { source } = mount;
    if (!isVolume(source)) {
      if (engine.endpoint.scope.startsWith('unix://')) checkSource(mount);
    } else if ((await orNull(engine.status('GET', `/volumes/${source}`, { signal }))) === null) {
      const advice = `Make the folder, or run "docker volume create ${source}".`;
      throw new ProviderError('refused', `Cannot mount ${source}, which does not exist. ${advice}`);
    }
  }
}

/** Mounts as the engine takes them. Unlike its `Binds`, these never make a missing folder. */
export function engineMounts(mounts: readonly Required<Mount>[]): unknown[] {
  return mounts.map(({ source, target, readOnly }) => ({
    Source: source,
    Target: target,
    ReadOnly: readOnly,
    ...(isVolume(source) ? { Type: 'volume', VolumeOptions: { NoCopy: true } } : { Type: 'bind' }),
  }));
}

/** A mount's target is fixed before the image's own HOME can be known, so a mount at `~` sets it. */
export function homeEnv(mounts: readonly Mount[]): string[] | undefined {
  return mounts.some(({ target }) => target.startsWith(`${TASK_HOME}/`)) ? [`HOME=${TASK_HOME}`] : undefined;
}

/** The engine would make these folders for root alone, and the container's user is not known before it starts. */
export function homeFolders({ Mounts }: Container): Entry[] {
  const folders = homeFoldersAbove((Mounts ?? []).flatMap(({ Destination }) => Destination ?? []));
  return folders.map((folder) => ({ header: { name: folder.slice(1), type: 'directory', mode: 0o777 } }));
}
