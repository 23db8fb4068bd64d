import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cli } from './commands.js';
import { startBenchEngine } from './engine.js';
import { figure, interleaved } from './measure.js';

const writing = (count) => [
  'sh',
  '-c',
  `mkdir out; i=0; while [ $i -lt ${count} ]; do echo $i >out/$i; i=$((i+1)); done`,
];

/** Gives `measure` the two sides, on an engine of its own, and the peak memory of closeout's last run. */
async function onEngine(name, folder, measure) {
  const { engine, timed: timedInTurn } = await startBenchEngine(name, folder);
  const [saved, peakFile] = [join(folder, 'saved'), join(folder, 'peak')];
  const notePeak = `import { writeFileSync } from 'node:fs';
    process.on('exit', () => writeFileSync(${JSON.stringify(peakFile)}, String(process.resourceUsage().maxRSS)));`;

  async function timed(count, commands) {
    rmSync(saved, { recursive: true, force: true });
    const elapsedMs = await timedInTurn(...commands);
    if (readdirSync(saved, { recursive: true }).length < count) throw new Error('Not every file was saved.');
    return elapsedMs;
  }
  const node = [process.execPath, '--import', `data:text/javascript,${encodeURIComponent(notePeak)}`];
  const flags = [
    '--backend',
    'docker',
    '--image',
    engine.image,
    '--network',
    'none',
    '--artifact',
    'out',
    '--out',
    saved,
  ];
  const ours = (count) => timed(count, [[...node, cli, 'run', ...flags, '--', ...writing(count)]]);
  async function baseline(count) {
    const started = [
      'docker',
      'run',
      '--name',
      'bench',
      '--network',
      'none',
      '-w',
      '/tmp',
      engine.image,
      ...writing(count),
    ];
    return timed(count, [started, ['docker', 'cp', 'bench:/tmp/out', saved]]).finally(engine.clear);
  }

  return measure(ours, baseline, () => Number(readFileSync(peakFile, 'utf8')) / 1024).finally(engine.stop);
}

async function thousand(name, ours, baseline) {
  const times = await interleaved(
    7,
    () => ours(1000),
    () => baseline(1000),
  );
  return figure(name, { ...times, unit: 'ms', atMost: 4 });
}

export default async function files(folder) {
  const onDocker = await onEngine('docker', folder, async (ours, baseline, peakMb) => {
    const first = await thousand('1,000 small artifacts against `docker run` and `cp`', ours, baseline);
    const growth = await interleaved(
      3,
      () => ours(10_000),
      () => ours(1000),
    );
    await ours(10_000);
    return [
      first,
      figure('10,000 small artifacts against 1,000', { ...growth, unit: 'ms', atMost: 10 }),
      figure("The controller's peak memory with 10,000", { ours: peakMb(), unit: 'MB', atMost: 200 }),
    ];
  });
  const name = '1,000 small artifacts, with both sides on Podman';
  return [...onDocker, await onEngine('podman', folder, (ours, baseline) => thousand(name, ours, baseline))];
}
