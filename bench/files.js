import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { tsImport } from 'tsx/esm/api';
import { cli } from './commands.js';
import { figure, interleaved } from './measure.js';

const run = promisify(execFile);
const writing = (count) => [
  'sh',
  '-c',
  `mkdir out; i=0; while [ $i -lt ${count} ]; do echo $i >out/$i; i=$((i+1)); done`,
];

/** Gives `measure` the two sides, on an engine of its own, and the peak memory of closeout's last run. */
async function onEngine(name, folder, measure) {
  process.env.TEST_ENGINE = name;
  const { startEngine } = await tsImport('../test/servers/podman/engine.ts', import.meta.url);
  const engine = await startEngine();
  const env = { PATH: process.env.PATH, HOME: folder, CLOSEOUT_HOME: folder, DOCKER_HOST: engine.dockerHost };
  const [saved, peakFile] = [join(folder, 'saved'), join(folder, 'peak')];
  const notePeak = `import { writeFileSync } from 'node:fs';
    process.on('exit', () => writeFileSync(${JSON.stringify(peakFile)}, String(process.resourceUsage().maxRSS)));`;

  async function timed(count, commands) {
    rmSync(saved, { recursive: true, force: true });
    // A side that calls fsync would otherwise pay for what the round before it wrote and removed.
    await run('sync');
    const startedAt = performance.now();
    for (const [program, ...args] of commands) await run(program, args, { cwd: folder, env });
    const elapsedMs = performance.now() - startedAt;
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
