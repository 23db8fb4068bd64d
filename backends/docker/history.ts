import * as z from 'zod';
import type { Target } from './container.js';
import { notesOf } from './frames.js';
import { readLog } from './log.js';

const taskInfoSchema = z.object({
  /** The container's `StartedAt`, which changes if someone starts it again. */
  startedAt: z.string(),
  /** When the supervisor booted, on the engine's clock. */
  bootedAtMs: z.number(),
  deadlineMs: z.number(),
  /** Empty for an interactive task. */
  phases: z.array(z.string()),
  hasFinally: z.boolean().optional(),
  assets: z.record(z.string(), z.string()),
});

/** What a later process needs to judge a task. The supervisor copies it to the engine's log before the task starts. */
export type TaskInfo = z.infer<typeof taskInfoSchema>;

export interface Owner {
  readonly uid: number;
  readonly gid: number;
}

export interface History {
  /** The container's user, once the supervisor waits for a task. */
  readonly owner?: Owner;
  /** Present if the task won the claim. `atMs` is on the engine's clock. */
  readonly start?: TaskInfo & { readonly atMs: number };
}

/** Reads the log as far as the first start note. The engine keeps it, and no task had run when it was written. */
export async function readHistory(target: Target): Promise<History> {
  let owner: Owner | undefined;
  for await (const { note } of notesOf(readLog(target))) {
    const ready = /^ready (\d+) (\d+)$/.exec(note);
    if (ready) owner = { uid: Number(ready[1]), gid: Number(ready[2]) };
    const start = /^start (\d+) (.*)$/s.exec(note);
    if (!start) continue;
    const info = taskInfoSchema.parse(JSON.parse(start[2] ?? ''));
    return { owner, start: { ...info, atMs: info.bootedAtMs + Number(start[1]) } };
  }
  return { owner };
}
