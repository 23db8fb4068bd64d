import * as z from 'zod';
import { refuseUnknown } from '../../../events/errors.js';
import type { Params } from '../../../events/resource.js';
import { parseSettings } from '../../http.js';
import { type KubernetesOptions, namespaceSchema } from '../options.js';

/** Options of `kubernetesPodHost`. A request's host params can replace `image`, `memoryBytes`, `cpus` and `user`. */
export interface KubernetesPodOptions
  extends Pick<KubernetesOptions, 'kubeconfig' | 'context' | 'pageSize' | 'createWindowMs'> {
  /** Default: the Pod's own, `CLOSEOUT_KUBERNETES_NAMESPACE`, the context's, then `default`. */
  readonly namespace?: string;
  /** The Pod's own `metadata` and `spec`, as far as you want to give them. The task runs in its first container. */
  readonly pod?: object;
  /** A Linux image with `sh` and the tools that BusyBox has. Default: that of the Pod's first container. */
  readonly image?: string;
  /** The container's request and limit for memory. */
  readonly memoryBytes?: number;
  /** The container's request and limit for CPU, such as 1.5. */
  readonly cpus?: number;
  /** The name of the task's user, where the container runs as root. Default `nobody`. */
  readonly user?: string;
  /** How long a Pod may take to get a node, pull its image and start. Default 10 minutes. */
  readonly startTimeoutMs?: number;
}

const fields = z.looseObject({}).optional();
const named = z.array(z.looseObject({ name: z.string() })).optional();

const taskContainerSchema = z.looseObject({
  image: z.string().optional(),
  command: z.never('is set by closeout: give the command as the task').optional(),
  args: z.never('are set by closeout: give them with the task').optional(),
  env: named,
  volumeMounts: named,
  securityContext: fields,
  resources: z.looseObject({ requests: fields, limits: fields }).optional(),
});

/** Only what closeout adds to is checked here. The server checks the rest. */
const podSchema = z.strictObject({
  apiVersion: z.literal('v1').optional(),
  kind: z.literal('Pod').optional(),
  metadata: z.looseObject({ namespace: namespaceSchema.optional() }).optional(),
  spec: z
    .looseObject({
      restartPolicy: z.literal('Never', 'must be Never, since a new container would not have the task').optional(),
      volumes: named,
      containers: z.tuple([taskContainerSchema.optional()], z.looseObject({})).optional(),
    })
    .optional(),
});

const paramsShape = {
  image: z
    .string('is needed: name one with --image, or with the "image" option')
    .regex(/^\S+$/, 'must be an image name, such as node:22'),
  memoryBytes: z
    .int()
    .min(6 * 2 ** 20, 'must be at least 6 MiB, given in bytes')
    .optional(),
  cpus: z.number().min(0.001).optional(),
  user: z
    .string()
    .regex(/^[A-Za-z_][\w.-]*$/, "must be a user's name. For an id, set runAsUser in the Pod's securityContext")
    .optional(),
};

const optionsSchema = z.object({
  ...paramsShape,
  image: paramsShape.image.optional(),
  namespace: namespaceSchema.optional(),
  pod: podSchema.default({}),
  startTimeoutMs: z
    .number()
    .positive()
    .max(24 * 3_600_000)
    .default(10 * 60_000),
  pageSize: z.int().positive().optional(),
  createWindowMs: z.number().nonnegative().optional(),
});

const paramsSchema = z.strictObject({
  ...paramsShape,
  network: z.never('cannot be set for one Pod: use a NetworkPolicy that selects the label closeout/owner').optional(),
});

export type PodTemplate = z.output<typeof podSchema>;
export type HostSettings = z.output<typeof optionsSchema>;
export type RunSettings = z.output<typeof paramsSchema>;

export function hostSettings(options: KubernetesPodOptions): HostSettings {
  refuseUnknown('kubernetesPodHost', options, ['kubeconfig', 'context', ...optionsSchema.keyof().options]);
  const namespace =
    options.namespace ??
    Object(options.pod).metadata?.namespace ??
    (process.env.CLOSEOUT_KUBERNETES_NAMESPACE?.trim() || undefined);
  return parseSettings('options for kubernetesPodHost', optionsSchema, { ...options, namespace });
}

/** The request's params over the host's defaults. */
export function runSettings({ pod, image, memoryBytes, cpus, user }: HostSettings, params: Params): RunSettings {
  const defaults = { image: image ?? pod.spec?.containers?.[0]?.image, memoryBytes, cpus, user };
  return parseSettings('params for the Pod', paramsSchema, { ...defaults, ...params });
}
