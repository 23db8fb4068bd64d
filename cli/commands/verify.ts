import { describeProof, verify as prove, resourcesOf } from '../../verify/index.js';
import { modelledBackend } from '../choose-backend.js';
import { invariantsOf, loadConfig } from '../config.js';
import { writeText } from '../files.js';
import type { CommonFlags } from '../flags/run.js';
import { Screen } from '../run/screen.js';
import { printJson, stdout, warn } from '../streams.js';

interface VerifyFlags extends CommonFlags {
  readonly deep?: boolean;
  readonly backend?: string;
  readonly maxStates?: number;
  readonly save?: string;
}

export async function verify(flags: VerifyFlags): Promise<number> {
  const { deep, maxStates, save, json } = flags;
  const config = await loadConfig(flags);
  const backend = await modelledBackend(config, flags.backend);
  // `json` keeps the progress line on, even if standard output is a pipe: nothing is written there until the end.
  const screen = new Screen({ json: true });
  let current = '';
  const proof = await prove({
    deep,
    maxStates,
    resources: backend && resourcesOf(backend),
    invariants: invariantsOf(config),
    onProgress({ search, states }) {
      if (screen.isLive) screen.draw(states === 0 ? search : `${search} · ${states} states`);
      else if (search !== current) screen.note(`searching ${search}`);
      current = search;
    },
  }).finally(() => screen.stop());

  await (json ? printJson(proof) : stdout.lines(describeProof(proof)));
  if (proof.counterexample !== null && save !== undefined) {
    await writeText(save, `${JSON.stringify(proof.counterexample.scenario, null, 2)}\n`);
    warn(`saved the counterexample in ${save}, for "closeout simulate"`);
  }
  return proof.ok && proof.exhaustive ? 0 : 1;
}
