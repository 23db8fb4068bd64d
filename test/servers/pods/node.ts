import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { chmodSync, mkdtempSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { find, startCluster } from '../kubernetes/cluster.js';
import { rootArchive } from '../podman/engine.js';

const run = promisify(execFile);

export const nodeName = 'node';
export const image = 'localhost/busybox:1';
const socket = '/run/containerd/containerd.sock';

/** Anywhere else, a kubelet changes the machine's kernel settings, and answers anyone. */
function demandPrivacy() {
  const mounts = readFileSync('/proc/mounts', 'utf8').split('\n');
  const guarded = mounts.filter((line) => /^\S+ (\/proc\/sys |\S+ cgroup)/.test(line));
  const isReadOnly =
    guarded.some((line) => line.includes(' /proc/sys ')) && guarded.every((line) => / ro[, ]/.test(line));
  if (process.env.CLOSEOUT_TEST_PODS !== 'inside' || !isReadOnly) throw new Error('Run these with: npm run test:pods');
}

/** A busybox image as `docker save` writes it. Its command sleeps, so that it also serves as each Pod's sandbox. */
async function imageArchive() {
  const dir = mkdtempSync(join(tmpdir(), 'image-'));
  const files = {
    '/etc/passwd': 'root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n',
  };
  renameSync(await rootArchive(dir, { files }), join(dir, 'layer.tar'));
  const config = {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: { Env: ['PATH=/bin', 'FROM_IMAGE=yes'], Cmd: ['sleep', '86400'] },
    rootfs: { type: 'layers', diff_ids: [`sha256:${hash('sha256', readFileSync(join(dir, 'layer.tar')))}`] },
  };
  const manifest = [{ Config: 'config.json', RepoTags: [image], Layers: ['layer.tar'] }];
  writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
  writeFileSync(join(dir, 'manifest.json'), JSON.stringify(manifest));
  await run('tar', ['-cf', 'image.tar', 'manifest.json', 'config.json', 'layer.tar'], { cwd: dir });
  return join(dir, 'image.tar');
}

/** Starts a cluster with one node: containerd and a kubelet, with no cgroups and no Pod network. Pods end with private.sh. */
export async function startClusterWithNode() {
  demandPrivacy();
  const [cluster, archive] = await Promise.all([startCluster(), imageArchive()]);
  const runc = cluster.write('runc', '#!/bin/sh\nexec runc --rootless=true "$@"\n');
  chmodSync(runc, 0o700);
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  const containerd = `
    version = 2
    disabled_plugins = ["io.containerd.internal.v1.opt"]
    [${cri}]
    disable_cgroup = true
    disable_apparmor = true
    restrict_oom_score_adj = true
    sandbox_image = "${image}"
    [${cri}.cni]
    conf_dir = "/run/cni"
    [${cri}.containerd]
    snapshotter = "native"
    [${cri}.containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    [${cri}.containerd.runtimes.runc.options]
    BinaryName = "${runc}"`;
  cluster.start(find('containerd'), { config: cluster.write('containerd.toml', containerd) });
  const ctr = (...args: string[]) => run('ctr', ['-a', socket, '-n', 'k8s.io', ...args]);
  await cluster.ready(() => ctr('images', 'import', '--snapshotter', 'native', archive));

  const kubelet = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: `unix://${socket}`,
    volumePluginDir: '/run/volume-plugins',
    cgroupsPerQOS: false,
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    localStorageCapacityIsolation: false,
    enforceNodeAllocatable: [],
    resolvConf: '',
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '0%' },
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
  };
  cluster.start(find('kubelet'), {
    config: cluster.write('kubelet.json', JSON.stringify(kubelet)),
    kubeconfig: cluster.kubeconfig({ user: { token: cluster.tokens.admin } }),
    'hostname-override': nodeName,
    'node-ip': '192.0.2.1',
  });
  await cluster.ready(async () => expect(await cluster.admin('GET', `/api/v1/nodes/${nodeName}`)).not.toBe(null));
  return cluster;
}

/** What every Pod needs on this node. */
export function onNode({ containers: [first = {}, ...others] = [], ...spec } = {}) {
  const containers = [first, ...others].map((container) => ({ image, imagePullPolicy: 'Never', ...container }));
  return { spec: { nodeName, hostNetwork: true, ...spec, containers } };
}
