import type { Controller } from '../controller/controller.js';
import type { RunEvent } from '../events/event.js';
import { retryIdOf } from '../events/request.js';
import { recordOf } from '../projections/completion.js';
import type { RunRecord } from '../projections/record.js';
import { mapValues } from '../util/map-values.js';
import { mismatches } from './scenario.js';

/** The methods that wait until their run is closed or at rest. */
const waiting = ['run', 'resume', 'cancel', 'resolveAttempt', 'abandonArtifacts', 'writeOff'];
const checked = [...waiting, 'record', 'reconcileUsage'];

/** What a caller acts on. A service may add to the rest of a record, or leave it out. */
export function answersOf({ phase, task, artifacts, cleanup }: RunRecord) {
  return {
    phase,
    task: { outcome: task.outcome, reason: task.reason },
    artifacts: { status: artifacts.status },
    cleanup: { status: cleanup.status, resources: mapValues(cleanup.resources, ({ status }) => ({ status })) },
  };
}

export function restsOrIsClosed({ phase, task }: RunRecord): boolean {
  return task.parked || phase === 'complete' || phase === 'failed' || phase === 'needs-reconciliation';
}

/** Compares each record that a controller returns with the log, which the monitor compares with the ground truth. */
export class ReturnedRecords {
  readonly #logs = new Map<string, RunEvent[]>();
  readonly #report: (message: string) => void;

  constructor(report: (message: string) => void) {
    this.#report = report;
  }

  committed(event: RunEvent): void {
    if (event.seq === 1) this.#logs.set(event.runId, []);
    this.#logs.get(event.runId)?.push(event);
  }

  /** The same controller, with what it returns checked. */
  watch(controller: Controller): Controller {
    const methods = new Map<string | symbol, unknown>();
    for (const name of checked) {
      methods.set(name, async (first: string | { readonly id: string }, ...rest: unknown[]) => {
        const runId = typeof first === 'string' ? first : first.id;
        const seenBefore = new Map([...this.#logs].map(([id, log]) => [id, log.length]));
        const returned = await Reflect.get(controller, name).call(controller, first, ...rest);
        const problem = this.#problem(name, runId, returned, seenBefore);
        if (problem !== undefined) this.#report(`${name} of ${runId} ${problem}`);
        return returned;
      });
    }
    // A service may be frozen, or a class with private fields, so it is neither the proxy's target nor called through it.
    return new Proxy({} as Controller, {
      get: (_, name) => methods.get(name) ?? Reflect.get(controller, name)?.bind?.(controller),
    });
  }

  #problem(
    method: string,
    asked: string,
    returned: RunRecord | undefined,
    seenBefore: ReadonlyMap<string, number>,
  ): string | undefined {
    if (typeof returned?.runId !== 'string') return 'returned no record';
    // A service may give its runs ids of its own, and then the record says which run it is about.
    const own = this.#logs.has(asked) ? [asked, retryIdOf(asked)] : [...this.#logs.keys()];
    const candidates = own.includes(returned.runId) ? [returned.runId] : this.#logs.has(asked) ? [] : own;
    let problem: string | undefined;
    for (const runId of candidates) {
      const log = this.#logs.get(runId) ?? [];
      let [isTrue, hasWaited] = [false, !waiting.includes(method)];
      // Another controller may move the run on during the call, so any state that it had meanwhile will do.
      for (let count = log.length; count >= (seenBefore.get(runId) ?? 1); count--) {
        const record = recordOf(log.slice(0, count));
        const wrong = mismatches(answersOf(record), returned);
        if (wrong.length > 0) problem ??= `returned a record that departs from the log (${wrong.join('; ')})`;
        isTrue ||= wrong.length === 0;
        hasWaited ||= restsOrIsClosed(record);
        if (isTrue && hasWaited) return undefined;
      }
      if (isTrue) problem = 'returned before the run was closed or at rest';
    }
    return problem ?? `returned a record of ${returned.runId}, which is not that run in the log`;
  }
}
