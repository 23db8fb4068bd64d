import type { Backend } from '../../backends/backend.js';
import type { CliContext } from '../context.js';
import { counted } from '../text/words.js';

/** How long a command waits for the quick pass: once before its own work, and once more before it exits. */
export const passMs = 500;

/** Closes what earlier runs left, if that is quick. It never rejects: what it cannot do, `cleanup` reports. */
export async function quickPass(context: CliContext, also: Backend, say: (text: string) => void): Promise<void> {
  // A new store has nothing to clean. Opening it would create its file, even for a request that is then refused.
  if (context.isNew) return;
  const report = await context
    .driving({ also, quick: true })
    .then((controller) => controller.cleanup({ quick: true }))
    .catch(() => undefined);
  const closed = report?.records.filter(({ cleanup }) => cleanup.status !== 'unresolved').length;
  const removed = report?.sweep.orphans.filter(({ status }) => status === 'removed').length;
  const done = [
    closed && `closed ${counted(closed, 'abandoned run')}`,
    removed && `removed ${counted(removed, 'orphan')}`,
  ];
  if (closed || removed) say(done.filter(Boolean).join(' and '));
  const skipped = report?.skipped.length;
  if (skipped) say(`left ${counted(skipped, 'stuck run')} for "closeout cleanup"`);
}
