import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import type { Resource } from '../../events/resource.js';
import { labelsOf } from './labels.js';
import type { Target } from './options.js';

const strings = z.record(z.string(), z.string()).optional();

export const objectSchema = z.looseObject({
  metadata: z.looseObject({
    name: z.string().min(1),
    uid: z.string().min(1),
    resourceVersion: z.string().min(1),
    labels: strings,
    annotations: strings,
  }),
});

export const listSchema = z.object({
  metadata: z.object({ continue: z.string().optional() }),
  // Go writes an empty list as null.
  items: z.array(objectSchema).nullable(),
});

export type LiveObject = z.output<typeof objectSchema>;

/** Whether objects of this kind run something, and so have `activeDeadlineSeconds`. */
export function isWorkload({ apiVersion, kind }: Target): boolean {
  return ['v1/Pod', 'batch/v1/Job'].includes(`${apiVersion}/${kind}`);
}

function isRunning(object: LiveObject, { kind }: Target): boolean {
  const status = Object(object.status);
  if (kind === 'Job') return status.active > 0;
  // A Pod that no node has taken does no work, and its deadline never starts: only the sweep can end it.
  return Boolean(Object(object.spec).nodeName) && status.phase !== 'Succeeded' && status.phase !== 'Failed';
}

/** A name can be used again, so the id holds the UID too. */
export function resourceOf(object: LiveObject, target: Target): Resource {
  const { name, uid, resourceVersion } = object.metadata;
  return {
    id: `${target.namespace}/${name}/${uid}`,
    name,
    labels: labelsOf(object.metadata),
    revision: resourceVersion,
    ...(isWorkload(target) && { running: isRunning(object, target) }),
  };
}

export function partsOf(id: string, target: Target): { name: string; uid: string } {
  const [namespace, name, uid, ...rest] = id.split('/');
  if (namespace === target.namespace && name && uid && rest.length === 0 && !/^\.\.?$/.test(name)) return { name, uid };
  throw new ProviderError('refused', `"${id}" is not an id of the form ${target.namespace}/NAME/UID.`);
}
