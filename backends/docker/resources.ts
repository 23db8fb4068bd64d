import type { Resource } from '../../events/resource.js';
import type { Page, Query } from '../provider.js';
import { findContainer, lifecycleOf, listContainers, pathOf, signalContainer, type Target } from './container.js';
import { type Engine, orNull } from './engine.js';
import { readHistory } from './history.js';
import { fromEngineLabels, toEngineLabels } from './labels.js';
import { findVolumeIndex, listVolumeIndexes, removeVolumes, writeVolumeIndex } from './volumes.js';

/** A container is present for as long as it, or any volume of its own, exists. */
export async function inspectResource(target: Target): Promise<Resource | null> {
  const container = await findContainer(target);
  if (!container) return (await findVolumeIndex(target))?.resource ?? null;
  return resourceOf(target, container.Name, container.Config.Labels, container.State.Status);
}

export async function listResources(engine: Engine, query: Query, signal: AbortSignal): Promise<Page> {
  const label = Object.entries(toEngineLabels(query.labels)).map(([name, value]) => `${name}=${value}`);
  const resources = new Map<string, Resource>();
  for (const { Id: id, Names, Labels, State } of await listContainers(engine, { label }, signal)) {
    // A legacy link adds a name of the form /other/alias.
    const name = Names.find((entry) => entry.lastIndexOf('/') <= 0) ?? '';
    resources.set(id, await resourceOf({ engine, id, signal }, name, Labels, State));
  }
  // Volume indexes are read second, because they go last: a removal between the two reads cannot hide from both.
  for (const { resource } of await listVolumeIndexes(engine, label, signal)) {
    if (!resources.has(resource.id)) resources.set(resource.id, resource);
  }
  return { resources: [...resources.values()], next: null, complete: true };
}

export async function deleteResource(target: Target): Promise<'accepted' | 'not-found'> {
  const { engine, signal } = target;
  const container = await findContainer(target);
  if (container) {
    // The create that should have written the volume index may have lost its answer.
    await writeVolumeIndex(target, container);
    // Podman's forced removal first waits ten seconds for a stop signal to work.
    if (lifecycleOf(container.State.Status) === 'alive') await signalContainer(target, 'SIGKILL');
    const status = await orNull(engine.status('DELETE', pathOf(target), { query: { force: true, v: true }, signal }));
    if (status === null && (await findContainer(target))) throw new Error('The engine has no route for a removal.');
  }
  const index = await findVolumeIndex(target);
  if (index) await removeVolumes(target, index);
  return container || index ? 'accepted' : 'not-found';
}

async function resourceOf(
  target: Target,
  name: string,
  labels: Parameters<typeof fromEngineLabels>[0],
  status: string,
): Promise<Resource> {
  // A container that still waits for its task does no work, so the sweep may delete it. If its log cannot be read, it
  // counts as running.
  const hasStarted = (): Promise<boolean> =>
    readHistory(target).then(
      ({ start }) => start !== undefined,
      () => true,
    );
  const running = lifecycleOf(status) === 'alive' && (await hasStarted());
  return { id: target.id, name: name.replace(/^\//, ''), labels: fromEngineLabels(labels), revision: null, running };
}
