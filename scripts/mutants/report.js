// A result is `{ behaviour, proof }`, each with a `kind`.
// behaviour: same, answer, call, crash, hang or limit. proof: passed, invariant, crash or limit.

export const changes = (result) => result !== undefined && result.behaviour.kind !== 'same';
export const survives = (result) => result?.proof?.kind === 'passed';

const short = (text) => (text.length > 160 ? `${text.slice(0, 159)}…` : text);
export const editOf = ({ file, line, from, to }) => `${file}:${line}  ${short(from)}  ⇒  ${short(to) || '(removed)'}`;

function tally(names) {
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a).map(([name, count]) => `    ${String(count).padStart(4)}  ${name}`);
}

function share(results) {
  const caught = results.filter((result) => !survives(result)).length;
  return `${caught} of ${results.length}${results.length ? `, ${((100 * caught) / results.length).toFixed(1)}%` : ''}`;
}

/** `drawn` is the sample: each mutant with its result. */
export function report({ seed, total, scenarios, drawn, version }) {
  const changing = drawn.filter(changes);
  const having = (part, ...kinds) => changing.filter((result) => kinds.includes(result[part].kind));
  const quiet = having('behaviour', 'answer', 'call');
  const caught = having('proof', 'invariant');
  const older = changing.filter(({ proof }) => proof.version !== version).length;
  const seconds = (part, results) => Math.round(results.reduce((sum, result) => sum + result[part].seconds, 0));
  return [
    `Seed ${seed}: ${total} mutants in all, ${drawn.length} drawn, and ${changing.length} change behaviour in ${scenarios} scenarios.`,
    `  ${having('behaviour', 'answer').length} first change an outcome, status or verdict, and ${having('behaviour', 'call').length} a call`,
    `  ${having('behaviour', 'crash').length} crash the controller, and ${having('behaviour', 'hang', 'limit').length} hang it`,
    '',
    `The proof catches ${share(changing)}.`,
    `  ${caught.length} by an invariant, ${having('proof', 'crash').length} by a crash, and ${having('proof', 'limit').length} by a limit of time, memory or states`,
    `  Without those that crash or hang the controller: ${share(quiet)}`,
    `  Also without those that crash the proof or reach its limit: ${share(quiet.filter((result) => survives(result) || caught.includes(result)))}`,
    ...(older > 0
      ? [`  ${older} of these results are from an earlier source. For a figure to publish, use --fresh.`]
      : []),
    '  By invariant:',
    ...tally(caught.map(({ proof }) => proof.by)),
    '  By search:',
    ...tally(caught.map(({ proof }) => proof.search)),
    '',
    `In processor time, the scenarios took ${seconds('behaviour', drawn)} s, and the proofs ${seconds('proof', changing)} s.`,
    ...changing
      .filter(survives)
      .sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line)
      .flatMap(({ behaviour: { kind, what, scenario = 'the corpus' }, ...mutant }) => [
        '',
        `Survivor ${mutant.id}  ${editOf(mutant)}`,
        `  ${kind} in ${scenario}: ${what}`,
      ]),
  ].join('\n');
}
