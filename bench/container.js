import { cli } from './commands.js';
import { startBenchEngine } from './engine.js';
import { figure, interleaved } from './measure.js';

export default async function container(folder) {
  const { engine, timed } = await startBenchEngine('docker', folder);
  const flags = ['--backend', 'docker', '--image', engine.image, '--network', 'none'];
  const times = await interleaved(
    11,
    () => timed([process.execPath, cli, 'run', ...flags, '--', 'true']),
    () => timed(['docker', 'run', '--rm', '--network', 'none', engine.image, 'true']),
  ).finally(engine.stop);
  return [figure('A container run against `docker run --rm`', { ...times, unit: 'ms', atMost: 2 })];
}
