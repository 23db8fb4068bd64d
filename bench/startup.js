import { cli, elapsedMs } from './commands.js';
import { figure, interleaved } from './measure.js';

export default async function startup(folder) {
  const times = await interleaved(
    11,
    () => elapsedMs(folder, cli, 'run', '--', 'true'),
    () => elapsedMs(folder, '-e', '0'),
  );
  return [figure('`closeout run -- true` against `node -e 0`', { ...times, unit: 'ms', atMost: 4 })];
}
