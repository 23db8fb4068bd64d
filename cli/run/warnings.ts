import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { filePattern } from '../../backends/file-patterns.js';
import type { RunRequest } from '../../controller/requests/request.js';
import type { RunRecord } from '../../projections/record.js';
import { some } from '../text/words.js';

/** An include that names nothing is most often a typing mistake, and the task would fail far from its cause. */
export function idleIncludes({ input }: RunRequest): string[] {
  const idle = (input?.include ?? []).filter((text) => !existsSync(join(input?.dir ?? '.', filePattern(text).base)));
  return idle.map((text) => `--include ${text} matches nothing`);
}

/** A file of an earlier run, left where this run's should be, could be published as this run's. */
export function staleFiles({ artifacts }: RunRecord, out: string | undefined): string[] {
  if (out === undefined) return [];
  const unsaved = artifacts.items.filter(({ status }) => status !== 'collected').map(({ path }) => join(out, path));
  const stale = unsaved.filter((path) => existsSync(path));
  return stale.length === 0 ? [] : [`not from this run, which did not save it: ${some(stale)}`];
}
