// Measures the proof: of a seeded sample of mutants that change what the controller does, how many does `verify` catch?
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { InvalidArgumentError, program } from 'commander';
import { mutantsOf, shuffled } from './mutate.js';
import { kindsOf } from './names.js';
import { changes, editOf, report, survives } from './report.js';
import { bundle, folder, root, run, scratch, sourceOf } from './run.js';
import { hash } from './syntax.js';

function whole(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

const { seed, count, jobs, survivors, only, fresh, proofSeconds } = program
  .name('npm run mutants --')
  .description('Measures the proof with mutants of machines/ and projections/. It goes on from .cache/mutants/.')
  .option('--seed <n>', 'the seed of the shuffle', whole, 1)
  .option('--count <n>', 'how many mutants that change behaviour to try', whole, 200)
  .option('--jobs <n>', 'how many to try at once', whole, availableParallelism())
  .option('--survivors', 'try again those that survived an earlier proof')
  .option('--only <ids...>', 'try these mutants again, and no others')
  .option('--fresh', "forget this seed's results first")
  .option('--proof-seconds <n>', "the proof's limit of processor time (default: twice the unmutated proof's)", whole)
  .parse()
  .opts();

const filesIn = (...folders) =>
  folders.flatMap((name) =>
    readdirSync(join(root, name), { recursive: true })
      .filter((file) => file.endsWith('.ts'))
      .sort()
      .map((file) => `${name}/${file}`),
  );
const kinds = kindsOf(filesIn('events', 'machines', 'projections').map(sourceOf));
const mutants = shuffled(
  filesIn('machines', 'projections').flatMap((file) => mutantsOf(file, sourceOf(file), kinds)),
  seed,
);
const unknown = only?.find((id) => !mutants.some((mutant) => mutant.id === id));
if (unknown) program.error(`No mutant of this source has the id ${unknown}.`);

/** Runs a bundle of the unmutated source. Every figure is meaningless unless this gives the right kind of result. */
async function unmutated(code, kind, ...args) {
  const ran = await run(code, 900, ...args);
  if (ran.result.kind !== kind) program.error(`The unmutated source fails: ${JSON.stringify(ran.result)}`);
  return ran;
}

/** What `make` gives, kept in the cache under this name. */
async function kept(name, make) {
  const path = join(folder, name);
  if (!existsSync(path)) writeFileSync(path, JSON.stringify(await make()));
  return JSON.parse(readFileSync(path, 'utf8'));
}

const corpusPath = join(scratch, 'corpus.json');

/** Writes the scenarios, each with what the unmutated source does in it, and checks that it does so again. */
async function prepareCorpus(code) {
  const { result: scenarios } = await unmutated(await bundle('corpus'), undefined);
  const play = (kind, corpus) => {
    writeFileSync(corpusPath, JSON.stringify(corpus));
    return unmutated(code, kind, corpusPath);
  };
  const { corpus, seconds } = await kept(`corpus-${hash(code, scenarios)}.json`, async () => {
    const { seen } = (await play('seen', scenarios)).result;
    const corpus = scenarios.map((entry, index) => ({ ...entry, expected: seen[index] }));
    return { seconds: (await play('same', corpus)).seconds, corpus };
  });
  writeFileSync(corpusPath, JSON.stringify(corpus));
  return { scenarios: corpus.length, seconds };
}

console.error(`${mutants.length} mutants. Checking the unmutated source.`);
const [behaviourCode, proofCode] = [await bundle('behaviour'), await bundle('proof')];
const version = hash(proofCode);
const [corpus, passing] = await Promise.all([
  prepareCorpus(behaviourCode),
  kept(`proof-${version}.json`, () => unmutated(proofCode, 'passed')),
]);
console.error(
  `Unmutated, the ${corpus.scenarios} scenarios take ${corpus.seconds} s, and the proof ${passing.seconds} s.`,
);

// A mutant's last line in this file is its result.
const resultsPath = join(folder, `seed-${seed}.jsonl`);
if (fresh) rmSync(resultsPath, { force: true });
const lines = existsSync(resultsPath) ? readFileSync(resultsPath, 'utf8').split('\n').filter(Boolean) : [];
const results = new Map(lines.map((line) => JSON.parse(line)).map((result) => [result.id, result]));

function save({ edit, ...mutant }, found) {
  results.set(mutant.id, { ...mutant, ...found });
  appendFileSync(resultsPath, `${JSON.stringify(results.get(mutant.id))}\n`);
}

/** The shuffle up to its `count`th mutant that is known to change behaviour. It shrinks as results come. */
function sample() {
  if (only) return mutants.filter(({ id }) => only.includes(id));
  const last = mutants.filter(({ id }) => changes(results.get(id)))[count - 1];
  return last ? mutants.slice(0, mutants.indexOf(last) + 1) : mutants;
}

async function attempt(entry, mutant, limitSeconds, ...args) {
  const { result, seconds } = await run(await bundle(entry, mutant), limitSeconds, ...args);
  return { ...result, seconds };
}

async function measure(mutant) {
  let { behaviour, proof } = (!only && results.get(mutant.id)) || {};
  if (survivors && proof?.kind === 'passed' && proof.version !== version) proof = undefined;
  if (behaviour === undefined) {
    behaviour = await attempt('behaviour', mutant, 3 * corpus.seconds + 5, corpusPath);
    save(mutant, { behaviour });
  }
  if (proof !== undefined || !changes({ behaviour }) || !sample().includes(mutant)) return;
  proof = { ...(await attempt('proof', mutant, proofSeconds ?? 2 * passing.seconds)), version };
  save(mutant, { behaviour, proof });
  const done = sample().filter(({ id }) => results.get(id)?.proof).length;
  const verdict = survives({ proof }) ? 'SURVIVES' : (proof.by ?? proof.kind);
  console.error(`${done}/${only?.length ?? count}  ${verdict}  ${proof.seconds} s  ${editOf(mutant)}`);
}

let next = 0;
await Promise.all(
  Array.from({ length: jobs }, async () => {
    while (next < sample().length) await measure(sample()[next++]);
  }),
);

const drawn = sample().map((mutant) => ({ ...results.get(mutant.id), ...mutant }));
console.log(report({ seed, total: mutants.length, scenarios: corpus.scenarios, drawn, version }));
