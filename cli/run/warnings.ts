import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { filePattern } from '../../backends/file-patterns.js';
import type { RunRequest } from '../../controller/requests/request.js';
import type { RunRecord } from '../../projections/record.js';
import type { RunFlags } from '../flags/run.js';
import { some } from '../text/words.js';

/** A warning for each `--include` that matches nothing. It is usually a typo, which would fail the task obscurely. */
export function unmatchedIncludes({ input }: RunRequest): string[] {
  const idle = (input?.include ?? []).filter((text) => !existsSync(join(input?.dir ?? '.', filePattern(text).base)));
  return idle.map((text) => `--include ${text} matches nothing`);
}

/** Warns of old files in `--out` at paths that this run did not save, since they could be mistaken for its results. */
function staleFiles({ artifacts }: RunRecord, out: string | undefined): string[] {
  if (out === undefined) return [];
  const unsaved = artifacts.items.filter(({ status }) => status !== 'collected').map(({ path }) => join(out, path));
  const stale = unsaved.filter((path) => existsSync(path));
  return stale.length === 0 ? [] : [`not from this run, which did not save it: ${some(stale)}`];
}

/** Warns of artifacts that came with the input, since an old report could be mistaken for this run's. */
function unchangedFiles({ artifacts }: RunRecord): string[] {
  const paths = artifacts.items.flatMap(({ path, unchanged }) => (unchanged ? path : []));
  return paths.length === 0 ? [] : [`unchanged from the input, so the task may not have written it: ${some(paths)}`];
}

/** What to say of a run's artifacts once it has ended. */
export function artifactNotes(record: RunRecord, { out, quiet }: RunFlags): string[] {
  const isCopied = out !== undefined && record.artifacts.items.some(({ status }) => status === 'collected');
  const where = isCopied && !quiet ? [`the artifacts are in ${out}`] : [];
  return [...where, ...unchangedFiles(record), ...staleFiles(record, out)];
}
