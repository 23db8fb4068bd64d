import type { KubeConfig } from '@kubernetes/client-node';
import * as z from 'zod';
import type { Params } from '../../events/resource.js';
import { parseSettings } from '../http.js';
import type { Intent, Secrets } from '../provider.js';

/** An object as you would give it to `kubectl create`, without a name. */
export type Manifest = object;

/** What to make, and where. */
export interface KubernetesOptions {
  /** The object, or a function that builds it for each run. closeout sets its name and adds three labels. */
  readonly manifest: Manifest | ((intent: Intent, params: Params) => Manifest | Promise<Manifest>);
  /** Needed when `manifest` is a function, since a sweep has no run to call it for. */
  readonly apiVersion?: string;
  /** Needed when `manifest` is a function. */
  readonly kind?: string;
  /** Default: the manifest's, then the context's, then `default`. */
  readonly namespace?: string;
  /** A file or a loaded configuration. Default: `KUBECONFIG`, `~/.kube/config`, then the Pod's service account. */
  readonly kubeconfig?: string | KubeConfig;
  /** The context to use from a file. Default: its current one. */
  readonly context?: string;
  /** With `Foreground`, the default, the object stays until its dependents, such as a Job's Pods, are gone. */
  readonly propagationPolicy?: 'Foreground' | 'Background';
  /** Objects in each page of a listing. Default 500. */
  readonly pageSize?: number;
  /** How long an unanswered create can still land in your cluster. Unknown by default. */
  readonly createWindowMs?: number;
  /** Takes values for the task from the live object, just before the task starts. */
  secrets?(object: KubernetesObject): Secrets | Promise<Secrets>;
}

/** An object as the API server gave it. */
export interface KubernetesObject {
  readonly metadata: { readonly name: string; readonly uid: string; readonly [field: string]: unknown };
  readonly [field: string]: unknown;
}

/** The one kind and namespace that a provider works on. */
export interface Target {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
}

const needed = 'is needed: give it in the manifest, or as an option if the manifest is a function';

export const namespaceSchema = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'must be a DNS label, like "ci-runs"');

const settingsSchema = z.object({
  manifest: z.custom((value) => Object(value) === value, 'must be an object or a function; parse YAML first'),
  apiVersion: z.string(needed).regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/, 'must be like "v1" or "batch/v1"'),
  kind: z.string(needed).regex(/^[A-Za-z][A-Za-z0-9-]*$/, 'must be like "Secret"'),
  namespace: namespaceSchema,
  propagationPolicy: z.enum(['Foreground', 'Background']).default('Foreground'),
  pageSize: z.int().positive().default(500),
  createWindowMs: z.number().nonnegative().optional(),
});

/** The options, checked and with their defaults. */
export function settingsOf(options: KubernetesOptions, contextNamespace?: string): z.output<typeof settingsSchema> {
  const fixed = Object(options.manifest);
  return parseSettings('options for kubernetesObject', settingsSchema, {
    ...options,
    apiVersion: options.apiVersion ?? fixed.apiVersion,
    kind: options.kind ?? fixed.kind,
    namespace: options.namespace ?? fixed.metadata?.namespace ?? contextNamespace ?? 'default',
  });
}
