import prettyMs from 'pretty-ms';
import { ProviderError } from '../../../events/errors.js';
import type { Backend } from '../../backend.js';
import type { Host } from '../../host.js';
import { type HostedBackendOptions, hostedBackend } from '../../hosted.js';
import { hostFrom } from '../../kit/index.js';
import { poll } from '../../poll.js';
import type { CallContext } from '../../provider.js';
import { clusterOf } from '../cluster.js';
import { checkManifest } from '../manifest.js';
import { type Objects, objectsIn } from '../provider.js';
import { podCalls } from './calls.js';
import { hostSettings, type KubernetesPodOptions, runSettings } from './settings.js';
import { podFor, ROOT } from './spec.js';
import { endOf, stateOf } from './state.js';

const START_POLLS = { firstMs: 200, factor: 1.3, maxMs: 3000 };
/** Only root can give the task another user, and the kit would go on as whoever it is. */
const USER_UNLESS_ROOT = '[ "$(id -u)" = 0 ] || id -un 2>/dev/null || id -u';

const failure = (kind: 'refused' | 'try-later', message: string): ProviderError =>
  new ProviderError(kind, message, { resourceOnly: true });

async function untilStarted(pods: Objects, id: string, timeoutMs: number, context: CallContext): Promise<void> {
  const dueAt = performance.now() + timeoutMs;
  let told = '';
  async function look(): Promise<true | undefined> {
    const pod = await pods.read(id, context.signal);
    if (pod === null) throw failure('refused', 'The Pod was deleted before it started.');
    const { is, detail } = stateOf(pod);
    if (is === 'running') return true;
    if (is === 'ended') throw failure('refused', detail);
    // A registry's fault may pass, so the controller's tries decide how long the kubelet gets.
    if (is === 'failing') throw failure('try-later', `The Pod cannot start: ${detail}`);
    if (performance.now() > dueAt) {
      throw failure('refused', `The Pod did not start within ${prettyMs(timeoutMs)} (startTimeoutMs): ${detail}`);
    }
    if (detail !== told) context.progress(`waiting for the Pod: ${detail}`);
    told = detail;
    return undefined;
  }
  await poll(look, START_POLLS, context.signal);
}

/** A host that runs each task in a new Pod, which it reaches through the API server's exec. */
export function kubernetesPodHost(options: KubernetesPodOptions = {}): Host {
  const settings = hostSettings(options);
  const { pod, namespace, pageSize, createWindowMs, startTimeoutMs } = settings;
  const cluster = clusterOf(options);
  const pods = objectsIn(cluster, {
    ...{ apiVersion: 'v1', kind: 'Pod', namespace, pageSize, createWindowMs },
    manifest: (_intent, params) => podFor(pod, runSettings(settings, params)),
    // A Pod has no dependents, and its object stays until its containers have ended.
    propagationPolicy: 'Background',
  });
  const calls = podCalls(cluster, pods);
  const kit = hostFrom(pods.provider, {
    ...calls,
    root: () => ROOT,
    user: (params) => runSettings(settings, params).user,
  });

  return {
    ...kit,
    timeoutsMs: { ...kit.timeoutsMs, handshake: startTimeoutMs + (kit.timeoutsMs?.handshake ?? 0) },
    check: (params) => void checkManifest(podFor(pod, runSettings(settings, params)), pods.target),

    async handshake(id, wanted, context) {
      await untilStarted(pods, id, startTimeoutMs, context);
      const { user } = runSettings(settings, context.params);
      const actual = user && `${(await calls.run(id, ['sh', '-c', USER_UNLESS_ROOT], context)).stdout}`.trim();
      if (actual && actual !== user) {
        throw failure('refused', `The container runs as ${actual}, and only root can run the task as ${user}.`);
      }
      return kit.handshake(id, wanted, context);
    },
    async report(id, wait, context) {
      try {
        return await kit.report(id, wait, context);
      } catch (error) {
        // An ended Pod answers no exec, but its status shows that the task has ended with it.
        const detail = await endOf(pods, id, context.signal);
        if (detail === undefined) throw error;
        return { state: 'invalid', detail, lost: true };
      }
    },
  };
}

/** Options of {@link kubernetesBackend}. */
export interface KubernetesBackendOptions extends KubernetesPodOptions, HostedBackendOptions {}

/** The backend `kubernetes`: a Pod, and a temporary SSH key for the runs that want one. */
export function kubernetesBackend(options: KubernetesBackendOptions = {}): Backend<'host' | 'key'> {
  return hostedBackend('kubernetes', kubernetesPodHost, options);
}
