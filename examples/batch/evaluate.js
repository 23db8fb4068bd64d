// Runs a batch of evaluations, a few at a time. It keeps no list of its own of what is done: each evaluation has a fixed
// id, so after a restart `run` gives the record of one that is closed, and joins one that was under way.
import { json } from 'node:stream/consumers';

/** Who is to blame, if anyone. Only `passed` and `failed` say anything about what was evaluated. */
function verdictOf({ outcome, reason }) {
  if (outcome === 'success') return 'passed';
  if (outcome === 'cancelled') return 'cancelled';
  return outcome === 'unresolved' || reason === 'sandbox-unavailable' ? 'platform' : 'failed';
}

async function evaluate(controller, batch, { name, argv }) {
  const request = { id: `${batch}.${name}`, argv, input: null, deadlineMs: 120_000, artifacts: ['score.json'] };
  const { runId, task, artifacts, cleanup } = await controller.run(request);
  const isSaved = artifacts.items.some(({ path, status }) => path === 'score.json' && status === 'collected');
  // The bytes come straight from the store. The task wrote them, so they may be anything.
  const report = isSaved ? await json(controller.readArtifact(runId, 'score.json')).catch(unlessMalformed) : null;
  return { name, verdict: verdictOf(task), reason: task.reason, score: report?.score ?? null, cleanup: cleanup.status };
}

function unlessMalformed(error) {
  if (!(error instanceof SyntaxError)) throw error;
}

/** Calls `onResult` for each evaluation, on every start. It throws if one cannot be run, once the others have ended. */
export async function evaluateAll(controller, { batch, evaluations, atOnce, onResult }) {
  const waiting = evaluations.values();
  async function work() {
    for (const evaluation of waiting) onResult(await evaluate(controller, batch, evaluation));
  }
  const workers = await Promise.allSettled(Array.from({ length: atOnce }, work));
  for (const { status, reason } of workers) if (status === 'rejected') throw reason;
}
