import * as z from 'zod';
import type { LiveObject } from '../objects.js';
import type { Objects } from '../provider.js';
import { CONTAINER } from './spec.js';

const why = z.object({ reason: z.string(), message: z.string() }).partial();
const containers = z
  .array(
    z.object({
      name: z.string(),
      state: z
        .object({ waiting: why, running: z.object({}), terminated: why.extend({ exitCode: z.number() }) })
        .partial()
        .default({}),
    }),
  )
  .default([]);
const statusSchema = why.extend({
  phase: z.string().optional(),
  conditions: z.array(why.extend({ type: z.string(), status: z.string() })).default([]),
  initContainerStatuses: containers,
  containerStatuses: containers,
});

/** The kubelet has tried to start a container, and failed. It goes on trying. */
const FAILING = /^(Err|Invalid|ImagePullBackOff|ImageInspectError|Create\w+Error)/;

/** What the cluster says of the task's container. */
interface PodState {
  readonly is: 'starting' | 'failing' | 'running' | 'ended';
  /** The cluster's own reason. */
  readonly detail: string;
}

function said({ reason, message }: z.output<typeof why> = {}): string {
  return [reason, message].filter(Boolean).join(': ');
}

export function stateOf(pod: LiveObject): PodState {
  const status = statusSchema.parse(pod.status ?? {});
  const task = status.containerStatuses.find(({ name }) => name === CONTAINER);
  const condition = (type: string, value: string): string =>
    said(status.conditions.find((it) => it.type === type && it.status === value));
  // Beside a container that still runs, the Pod's phase stays Running when the task's has ended.
  if (task?.state.terminated || status.phase === 'Failed' || status.phase === 'Succeeded') {
    const ended = task?.state.terminated
      ? task
      : status.initContainerStatuses.find((it) => it.state.terminated?.exitCode);
    const ending = ended?.state.terminated;
    const exit = ending && `the container "${ended.name}" exited with ${ending.exitCode} (${said(ending)})`;
    const reason = said(status) || condition('DisruptionTarget', 'True') || exit || 'no reason is given';
    return { is: 'ended', detail: `The Pod has ended: ${reason}` };
  }
  if (task?.state.running) return { is: 'running', detail: '' };
  const waits = [...status.initContainerStatuses, ...(task ? [task] : [])].flatMap(({ state }) => state.waiting ?? []);
  const failure = waits.find(({ reason = '' }) => FAILING.test(reason));
  if (failure) return { is: 'failing', detail: said(failure) };
  return { is: 'starting', detail: said(waits[0]) || condition('PodScheduled', 'False') || 'no node has started it' };
}

/** Why the task's container has ended, if a read shows that it has. */
export async function endOf(pods: Objects, id: string, signal: AbortSignal): Promise<string | undefined> {
  const pod = await pods.read(id, signal).catch(() => null);
  const state = pod && stateOf(pod);
  return state?.is === 'ended' ? state.detail : undefined;
}
