import { CloseoutError } from '../../events/errors.js';
import type { Scenario } from '../../verify/scenario.js';
import { simulate as play, type Simulation } from '../../verify/simulate.js';
import { plain } from '../../views/plain.js';
import { timeline } from '../../views/timeline.js';
import { invariantsOf, loadConfig } from '../config.js';
import { badUsage } from '../failures.js';
import { readJson } from '../files.js';
import type { CommonFlags } from '../flags/run.js';
import { printJson, stdout } from '../streams.js';
import { recordLines } from '../text/record.js';
import { type Colors, colorsOf, counted, table } from '../text/words.js';

export async function simulateFile(file: string, flags: CommonFlags): Promise<Simulation> {
  const invariants = invariantsOf(await loadConfig(flags));
  return play((await readJson(file)) as Scenario, { invariants }).catch((error: unknown) => {
    throw error instanceof CloseoutError && error.code === 'bad-request'
      ? badUsage(`${file}: ${error.message}`)
      : error;
  });
}

function worldLines({ world, afterwards }: Simulation): string[] {
  const counts = (byName: Readonly<Record<string, number>>): string =>
    Object.entries(byName)
      .flatMap(([name, count]) => (count > 0 ? `${count} ${name}` : []))
      .join(', ') || 'nothing';
  const steps = afterwards.map((step) => (step.ok ? step.do : `${step.do} (refused)`)).join(', ');
  const rows = [
    ['created', counts(world.created)],
    ['still there', counts(world.alive)],
    ['task started', counted(world.executions, 'time')],
    ...(steps === '' ? [] : [['afterwards', steps]]),
  ];
  return ['the world', '', ...table(rows).map((row) => `  ${plain(row)}`)];
}

function simulationLines(file: string, simulation: Simulation, colors: Colors): string[] {
  const { title, ok, events, record, mismatches, violations } = simulation;
  const problems = [...mismatches, ...violations.map(({ invariant, message }) => `${invariant}: ${message}`)];
  const blocks = [
    [colors.bold(plain(title === null ? file : `${file}: ${title}`))],
    timeline(events),
    recordLines(record, colors),
    worldLines(simulation),
    ok ? [`${colors.green('✓')} as expected`] : problems.map((problem) => `${colors.red('✗')} ${plain(problem)}`),
  ];
  return blocks.flatMap((lines) => ['', ...lines]).slice(1);
}

export async function simulate(flags: CommonFlags, files: readonly string[]): Promise<number> {
  const simulations: Simulation[] = [];
  const failed: string[] = [];
  for (const file of files) {
    const simulation = await simulateFile(file, flags);
    if (!simulation.ok) failed.push(file);
    if (flags.json) simulations.push(simulation);
    else await stdout.lines([...simulationLines(file, simulation, colorsOf()), ...(files.length > 1 ? [''] : [])]);
  }
  if (flags.json) await printJson(files.length === 1 ? simulations[0] : simulations);
  else if (files.length > 1) {
    const passed = `${files.length - failed.length} of ${files.length} scenarios went as expected.`;
    await stdout.lines([...failed.map((file) => `${colorsOf().red('✗')} ${plain(file)}`), passed]);
  }
  return failed.length > 0 ? 1 : 0;
}
