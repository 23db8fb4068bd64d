import * as z from 'zod';
import type { Resource } from '../../events/resource.js';
import { type Container, labelsSchema, type Target } from './container.js';
import { type Engine, orNull } from './engine.js';
import { fromEngineLabels, toEngineLabels } from './labels.js';

/**
 * An anonymous volume has no labels, and once its container is gone nothing leads to it. So a container with volumes
 * gets an index: one more, empty volume whose labels name the container and those volumes. It is removed last.
 */
export interface VolumeIndex {
  /** The half-deleted container that it stands for. */
  readonly resource: Resource;
  readonly volumes: readonly string[];
}

const ID = 'closeout.container';
const NAME = 'closeout.name';
const VOLUMES = 'closeout.volumes';
const ANONYMOUS = /^[0-9a-f]{64}$/;

const listingSchema = z.object({
  Volumes: z.array(z.object({ Name: z.string(), Labels: labelsSchema })).nullable(),
});

function indexName(id: string): string {
  return `closeout-${id}`;
}

/**
 * Records a container's anonymous volumes. It is safe to repeat: both engines answer with the volume that already has
 * the name.
 */
export async function writeVolumeIndex({ engine, id, signal }: Target, container: Container): Promise<void> {
  const volumes = (container.Mounts ?? []).flatMap(({ Type, Name = '' }) =>
    Type === 'volume' && ANONYMOUS.test(Name) ? [Name] : [],
  );
  if (volumes.length === 0) return;
  const Labels = {
    ...toEngineLabels(fromEngineLabels(container.Config.Labels)),
    [ID]: id,
    [NAME]: container.Name.replace(/^\//, ''),
    [VOLUMES]: volumes.join(' '),
  };
  await engine.status('POST', '/volumes/create', { json: { Name: indexName(id), Labels }, signal });
}

export async function listVolumeIndexes(
  engine: Engine,
  labels: readonly string[],
  signal: AbortSignal,
): Promise<VolumeIndex[]> {
  return (await listVolumes(engine, { label: labels }, signal)).flatMap(({ Name, Labels }) => {
    const id = Labels?.[ID];
    if (!id || Name !== indexName(id)) return [];
    const resource = { id, name: Labels[NAME] ?? '', labels: fromEngineLabels(Labels), revision: null, running: false };
    return [{ resource, volumes: (Labels[VOLUMES] ?? '').split(' ').filter((name) => ANONYMOUS.test(name)) }];
  });
}

export async function findVolumeIndex({ engine, id, signal }: Target): Promise<VolumeIndex | undefined> {
  return (await listVolumeIndexes(engine, [`${ID}=${id}`], signal)).find(({ resource }) => resource.id === id);
}

/** Removes what the engine left behind, and the volume index only once a read has shown each volume gone. */
export async function removeVolumes({ engine, id, signal }: Target, index: VolumeIndex): Promise<void> {
  const remove = (name: string): Promise<unknown> => orNull(engine.status('DELETE', `/volumes/${name}`, { signal }));
  for (const name of index.volumes) {
    await remove(name);
    const left = await listVolumes(engine, { name: [name] }, signal);
    if (left.some(({ Name }) => Name === name)) throw new Error(`Volume ${name} is still there after its removal.`);
  }
  await remove(indexName(id));
}

async function listVolumes(
  engine: Engine,
  filters: Readonly<Record<string, readonly string[]>>,
  signal: AbortSignal,
): Promise<NonNullable<z.infer<typeof listingSchema>['Volumes']>> {
  const query = { filters: JSON.stringify(filters) };
  return (await engine.json('GET', '/volumes', listingSchema, { query, signal })).Volumes ?? [];
}
