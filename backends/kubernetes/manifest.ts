import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { ProviderError } from '../../events/errors.js';
import type { Params } from '../../events/resource.js';
import { messageOf } from '../../util/message-of.js';
import type { Intent } from '../provider.js';
import { marksFor } from './labels.js';
import { isWorkload } from './objects.js';
import type { KubernetesOptions, Target } from './options.js';

const strings = z.record(z.string(), z.string()).optional();

function schemaFor({ apiVersion, kind, namespace }: Target) {
  return z.looseObject({
    apiVersion: z.literal(apiVersion).optional(),
    kind: z.literal(kind).optional(),
    metadata: z
      .looseObject({ namespace: z.literal(namespace).optional(), labels: strings, annotations: strings })
      .optional(),
  });
}

type Checked = z.output<ReturnType<typeof schemaFor>>;

/** Throws `refused` unless this is a manifest of the target's kind, whose deletion can be proved. */
export function checkManifest(manifest: unknown, target: Target): Checked {
  const result = schemaFor(target).safeParse(manifest);
  if (!result.success) {
    const problems = result.error.issues.map(({ path, message }) => `${toDotPath(path) || 'top'}: ${message}`);
    throw new ProviderError('refused', `The manifest does not fit its provider. ${problems.join('; ')}.`);
  }
  const spec = Object(result.data.spec);
  if ((spec.terminationGracePeriodSeconds ?? spec.template?.spec?.terminationGracePeriodSeconds) === 0) {
    const why = 'makes every delete a forced one, after which the Pod may still run';
    throw new ProviderError('refused', `A terminationGracePeriodSeconds of 0 ${why}. Use 1 or more.`);
  }
  return result.data;
}

/** The exact object to send for an intent. */
export async function bodyFor(
  manifest: KubernetesOptions['manifest'],
  target: Target,
  intent: Intent,
  params: Params,
): Promise<Checked> {
  let built: unknown;
  try {
    built = typeof manifest === 'function' ? await manifest(intent, params) : manifest;
  } catch (cause) {
    throw new ProviderError('refused', `The manifest function threw: ${messageOf(cause)}`, { cause });
  }
  const given = checkManifest(built, target);
  const marks = marksFor(intent.labels);
  const metadata = {
    ...given.metadata,
    name: intent.name,
    generateName: undefined,
    namespace: target.namespace,
    labels: { ...given.metadata?.labels, ...marks.labels },
    annotations: { ...given.metadata?.annotations, ...marks.annotations },
  };
  const body = { ...given, apiVersion: target.apiVersion, kind: target.kind, metadata };
  if (!isWorkload(target)) return body;
  const spec = Object(given.spec);
  const leftSeconds = Math.max(1, Math.ceil((intent.expiresAt - Date.now()) / 1000));
  const activeDeadlineSeconds = Math.min(leftSeconds, spec.activeDeadlineSeconds ?? leftSeconds);
  return { ...body, spec: { ...spec, activeDeadlineSeconds } };
}

/** A Secret's values, as text and as base64, longest first. An admission check may quote either. */
export function secretValues(body: Checked): string[] {
  if (body.kind !== 'Secret') return [];
  const valuesOf = (field: unknown): string[] => Object.values(Object(field)).map(String);
  return [
    ...valuesOf(body.stringData).flatMap((value) => [value, Buffer.from(value).toString('base64')]),
    ...valuesOf(body.data).flatMap((value) => [value, Buffer.from(value, 'base64').toString()]),
  ]
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
}
