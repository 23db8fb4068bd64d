import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';

const groups = [
  'postgres',
  'workers',
  'sqlite',
  'commits',
  'replay',
  'startup',
  'container',
  'history',
  'growth',
  'memory',
  'files',
  'sessions',
  'proof',
];

const { json, only = groups } = new Command('npm run bench --')
  .description(
    'Measures each figure beside its baseline. It exits 1 if it cannot measure, and not for a missed target.',
  )
  .option('--json', 'print one JSON object')
  .addOption(new Option('--only <name...>', 'measure only these').choices(groups))
  .parse()
  .opts();

async function measure(group) {
  const folder = mkdtempSync(join(tmpdir(), 'closeout-bench-'));
  const remove = () => rmSync(folder, { recursive: true, force: true });
  const options = { execArgv: [...process.execArgv, '--expose-gc'], stdio: ['ignore', 2, 2, 'ipc'] };
  const child = fork(join(import.meta.dirname, 'one.js'), [group, folder], options);
  // The child ends first, and then its gigabytes are removed.
  const interrupt = () => child.kill('SIGINT');
  process.on('SIGINT', interrupt);
  let figures;
  child.on('message', (message) => (figures = message));
  await once(child, 'close').finally(remove);
  process.off('SIGINT', interrupt);
  if (figures !== undefined) return figures.map((figure) => ({ group, ...figure }));
  console.error(`Could not measure ${group}.`);
  process.exit(1);
}

const number = (value) => value.toLocaleString('en', { maximumSignificantDigits: 3 });

function line({ name, unit, ours, baseline, value, target: { atLeast, atMost }, holds }) {
  const suffix = baseline === null ? ` ${unit}` : '×';
  const target = atLeast === undefined ? `at most ${atMost}${suffix}` : `at least ${atLeast}${suffix}`;
  const sides = baseline === null ? '' : `${number(ours)} against ${number(baseline)} ${unit}`;
  const verdict = holds ? 'holds' : 'MISSED';
  return [name.padEnd(54), target.padEnd(17), (number(value) + suffix).padEnd(9), verdict.padEnd(6), sides].join('  ');
}

const machine = { cpu: cpus()[0]?.model, cores: availableParallelism(), node: process.version, load: loadavg()[0] };
if (!json) console.log(`${machine.cpu}, ${machine.cores} cores, Node ${machine.node}, load ${machine.load}\n`);
const figures = [];
for (const group of only) {
  for (const figure of await measure(group)) {
    figures.push(figure);
    if (!json) console.log(line(figure).trimEnd());
  }
}
if (json) console.log(JSON.stringify({ machine, figures }, null, 2));
