import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { localPath } from '../flags/values.js';
import { inSession } from '../sessions/attach.js';
import { copyIn, copyOut } from '../sessions/copy.js';
import { warn } from '../streams.js';
import { some } from '../text/words.js';

function remote(text: string): { readonly run: string; readonly path: string } | undefined {
  const [, run, path] = /^([A-Za-z0-9][\w.-]*):(.*)$/s.exec(text) ?? [];
  return run === undefined ? undefined : { run, path: path || '.' };
}

export function cp(flags: CommonFlags, source: string, target: string): Promise<number> {
  const [from, to] = [remote(source), remote(target)];
  const side = from ?? to;
  if (side === undefined || (from && to) || !source || !target) {
    throw badUsage('One side must be RUN:PATH, and the other a path here. Start one that has a colon with "./".');
  }
  return inSession(flags, side.run, async (session) => {
    const leftOut = await (from
      ? copyOut(session, side.path, localPath(target))
      : copyIn(session, localPath(source), side.path));
    if (leftOut.length === 0) return 0;
    warn(`Symlinks and special files were left out: ${some(leftOut)}. To keep links, copy a tar archive.`);
    return 1;
  });
}
