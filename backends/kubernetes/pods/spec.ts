import type { PodTemplate, RunSettings } from './settings.js';

/** The task's container has a fixed name, so that a process with other options can take a run over. */
export const CONTAINER = 'task';
export const UID_VARIABLE = 'CLOSEOUT_POD_UID';
const VOLUME = 'closeout';
const MOUNT = '/closeout';
export const ROOT = `${MOUNT}/box`;

/**
 * Process 1 outlives the task, since an ended Pod gives no files. It reaps orphans, and ends at once when the Pod is
 * deleted. Anyone may write to an emptyDir, so the sticky bit keeps the task from moving the kit's folder aside.
 */
const IDLE = `chmod +t ${MOUNT} 2>/dev/null; trap 'exit 0' TERM; while :; do sleep 86400 & wait; done`;

/** The user's Pod, with what closeout needs of it. */
export function podFor({ metadata, spec = {} }: PodTemplate, { image, memoryBytes, cpus }: RunSettings): object {
  const { containers: [own = {}, ...others] = [], volumes = [] } = spec;
  const { env = [], volumeMounts = [], resources, securityContext } = own;
  const size = {
    ...(memoryBytes && { memory: `${memoryBytes}` }),
    ...(cpus && { cpu: `${Math.round(cpus * 1000)}m` }),
  };
  const container = {
    ...own,
    name: CONTAINER,
    image,
    command: ['sh', '-c', IDLE],
    env: [...env, { name: UID_VARIABLE, valueFrom: { fieldRef: { fieldPath: 'metadata.uid' } } }],
    volumeMounts: [...volumeMounts, { name: VOLUME, mountPath: MOUNT }],
    resources: {
      ...resources,
      requests: { ...resources?.requests, ...size },
      limits: { ...resources?.limits, ...size },
    },
    securityContext: { ...(!securityContext?.privileged && { allowPrivilegeEscalation: false }), ...securityContext },
  };
  return {
    metadata,
    spec: {
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      ...spec,
      restartPolicy: 'Never',
      containers: [container, ...others],
      volumes: volumes.some(({ name }) => name === VOLUME) ? volumes : [...volumes, { name: VOLUME, emptyDir: {} }],
    },
  };
}
