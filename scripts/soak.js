// Plays generated scenarios through the real controller, far more than the tests do. See docs/testing.md.
import { randomInt } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { checkScenario } from '../dist/verify/scenario.js';
import { simulateStrictly } from '../dist/verify/strictly.js';
import { scenarioArbitrary } from '../dist/verify/testing/index.js';

const { values: flags } = parseArgs({
  options: {
    runs: { type: 'string', default: '10000' },
    seed: { type: 'string' },
    out: { type: 'string', default: '.cache/soak' },
    'max-shrinks': { type: 'string', default: '400' },
  },
});

function whole(name) {
  if (/^\d+$/.test(flags[name])) return Number(flags[name]);
  console.error(`--${name} must be a whole number.`);
  process.exit(2);
}

const wanted = whole('runs');
const maxShrinks = whole('max-shrinks');
const firstSeed = flags.seed === undefined ? randomInt(2 ** 30) : whole('seed');

const usual = scenarioArbitrary({ wide: true, maxRuns: 4 });
const shared = scenarioArbitrary({ wide: true, maxRuns: 2, providers: { staging: { shared: true } } });
const crowded = scenarioArbitrary({ wide: true, maxRuns: 48, maxFaults: 3 });
/** A seed stands for one scenario. */
const arbitraryOf = (seed) => (seed % 100 === 0 ? crowded : seed % 5 === 0 ? shared : usual);

/** What is wrong with a scenario, if anything. A controller that waits with no timer set would never say. */
async function problemWith(scenario) {
  let timer;
  const hung = new Promise((resolve) => {
    timer = setTimeout(resolve, 60_000, { invariant: 'hang', message: 'the scenario did not end' });
  });
  const played = simulateStrictly(scenario).then(
    ({ violations }) => violations[0],
    (error) => ({ invariant: 'error', message: error?.stack ?? String(error) }),
  );
  return Promise.race([played, hung]).finally(() => clearTimeout(timer));
}

/** Every copy of a JSON value that lacks one of its parts, the larger parts first. */
function* without(value) {
  if (typeof value !== 'object' || value === null) return;
  const changed = (key, ...part) =>
    Array.isArray(value) ? value.toSpliced(Number(key), 1, ...part) : { ...value, [key]: part[0] };
  for (const key of Object.keys(value)) yield changed(key);
  // A fault without its `ms` could leave the assumptions, so the entries of a list stay whole.
  if (Array.isArray(value)) return;
  for (const [key, part] of Object.entries(value)) for (const smaller of without(part)) yield changed(key, smaller);
}

/** Takes parts out of a scenario for as long as it stays within the assumptions and fails in the same way. */
async function shrink(failure) {
  let smallest = failure;
  for (let tries = 0, skip = 0, progress = true; tries < maxShrinks; tries++) {
    const candidates = [...without(smallest.scenario)].map((one) => JSON.parse(JSON.stringify(one))).filter(isPlayable);
    if (skip >= candidates.length) {
      if (!progress) break;
      [skip, progress] = [0, false];
      continue;
    }
    const scenario = candidates[skip];
    const problem = await problemWith(scenario);
    if (problem?.invariant === failure.invariant) [smallest, progress] = [{ ...problem, scenario }, true];
    else skip++;
  }
  return smallest;
}

function isPlayable(scenario) {
  try {
    checkScenario(scenario);
  } catch {
    return false;
  }
  return (scenario.faults ?? []).every(
    ({ on, fault }) => fault !== 'other-instance' || scenario.providers?.[on.split('.')[0]]?.namesInstance,
  );
}

console.log(`Seeds from ${firstSeed}. To play the same again: --seed ${firstSeed} --runs ${wanted}`);
const failures = new Map();
let [seed, runs, playedMs, saidAt] = [firstSeed, 0, 0, performance.now()];
const progress = () => `${runs} runs, ${Math.round((runs * 1000) / playedMs)} runs a second`;

for (; runs < wanted; seed++) {
  const from = performance.now();
  const [scenario] = fc.sample(fc.noBias(arbitraryOf(seed)), { seed, numRuns: 1 });
  const problem = await problemWith(scenario);
  playedMs += performance.now() - from;
  runs += scenario.runs;
  if (problem !== undefined) {
    const found = { ...problem, scenario };
    const failure = problem.invariant === 'hang' ? found : await shrink(found);
    const title = `${failure.invariant}: ${failure.message}`;
    const file = join(flags.out, `${failure.invariant}-${seed}.json`);
    mkdirSync(flags.out, { recursive: true });
    writeFileSync(file, `${JSON.stringify({ title, ...failure.scenario }, null, 2)}\n`);
    failures.set(failure.invariant, (failures.get(failure.invariant) ?? 0) + 1);
    console.log(`Seed ${seed}: ${title}\n  closeout simulate ${file}`);
  }
  if (performance.now() - saidAt > 30_000) {
    saidAt = performance.now();
    console.log(progress());
  }
}

console.log(`${progress()}, seeds ${firstSeed} to ${seed - 1}.`);
console.log(failures.size === 0 ? 'No failures.' : [...failures].map(([name, count]) => `${count} ${name}`).join(', '));
process.exitCode = failures.size === 0 ? 0 : 1;
