import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { AwsClient } from 'aws4fetch';
import { freePort } from './server.js';

/** Starts SeaweedFS on loopback with one bucket, which only a signed request can use. */
export async function startSeaweed() {
  const cached = fileURLToPath(new URL('../../../.cache/seaweedfs/bin', import.meta.url));
  const weed = [...(process.env.PATH ?? '').split(delimiter), cached].map((bin) => join(bin, 'weed')).find(existsSync);
  if (!weed)
    throw new Error('These tests need: micromamba create -y -p .cache/seaweedfs -c conda-forge seaweedfs=4.09');

  const folder = mkdtempSync(join(tmpdir(), 'closeout-seaweed-'));
  const [accessKey, secretKey] = ['closeout', randomUUID()];
  const identity = {
    name: 'test',
    credentials: [{ accessKey, secretKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities: [identity] }));
  const names = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = await Promise.all(names.map(freePort));
  const flags = [
    ...['-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-master.telemetry=false', '-master.peers=none', `-dir=${folder}`],
    ...['-s3', '-s3.config=s3.json', '-s3.port.iceberg=0', '-volume.minFreeSpace=0', '-volume.max=20'],
    ...[`-s3.localSocket=${folder}/s3.sock`, `-filer.localSocket=${folder}/filer.sock`],
    ...names.map((name, index) => `-${name}=${ports[index]}`),
  ];
  // One volume is enough. Version 4.18 passes too, but holds back its second upload for 13 s.
  const env = { WEED_MASTER_VOLUME_GROWTH_COPY_1: '1' };
  const server = spawn(weed, ['-logtostderr', 'server', ...flags], {
    cwd: folder,
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(server, 'exit');
  let log = '';
  server.stderr.on('data', (chunk) => {
    log = (log + chunk).slice(-4000);
  });

  async function stop() {
    server.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
    // No flag moves these sockets.
    for (const [index, name] of names.entries()) {
      if (name.endsWith('grpc'))
        rmSync(`/tmp/seaweedfs-${name.split('.')[0]}-grpc-${ports[index]}.sock`, { force: true });
    }
  }

  const credentials = { accessKeyId: accessKey, secretAccessKey: secretKey };
  const options = { endpoint: `http://127.0.0.1:${ports[0]}`, bucket: 'runs', credentials };
  const client = new AwsClient({ ...credentials, service: 's3', retries: 0 });
  const put = (path: string) => client.fetch(`${options.endpoint}/${path}`, { method: 'PUT' }).catch(() => null);
  for (const giveUpAt = Date.now() + 60_000; server.exitCode === null && Date.now() < giveUpAt; await sleep(100)) {
    if ((await put('runs'))?.ok) return { options, stop };
  }
  await stop();
  throw new Error(`SeaweedFS did not start:\n${log}`);
}
