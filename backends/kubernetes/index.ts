export type { KubernetesObject, KubernetesOptions } from './options.js';
export { type KubernetesBackendOptions, kubernetesBackend, kubernetesPodHost } from './pods/host.js';
export type { KubernetesPodOptions } from './pods/settings.js';
export { kubernetesObject } from './provider.js';
