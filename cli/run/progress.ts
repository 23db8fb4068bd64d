import type { RunEvent } from '../../events/event.js';
import type { Staged } from '../../events/report.js';
import type { LoggedRequest } from '../../events/request.js';
import { recordOf } from '../../projections/completion.js';
import type { RunRecord } from '../../projections/record.js';
import { describeEvent, regionOf } from '../../views/timeline.js';
import { waitDetail } from '../text/details.js';
import { phaseWords } from '../text/record.js';
import { counted, duration, shortened, size } from '../text/words.js';
import type { Screen } from './screen.js';

/** How often slow work gets a line of its own, where there is no status line. */
const progressEveryMs = 5000;

function copied({ files, bytes }: Staged, { input, fromRun }: Partial<LoggedRequest>): string {
  const source = fromRun === undefined ? input?.dir : `the checkpoint of run ${fromRun}`;
  if (files > 0) return `copied ${counted(files, 'file')} (${size(bytes)}) from ${source}`;
  return input?.gitOnly
    ? 'copied nothing: this is no git work tree, or an empty one. Name a folder with --in'
    : 'copied nothing';
}

/** Turns a run's events into notes and a status line. */
export class RunProgress {
  /** The attempt under way, once it is logged. */
  runId: string | undefined;
  readonly #screen: Screen;
  readonly say: (text: string) => void;
  readonly #failures = new Set<string>();
  #events: RunEvent[] = [];
  #record: RunRecord | undefined;
  #request: Partial<LoggedRequest> = {};
  #progress = '';
  #progressSaidAt = -Infinity;

  constructor(screen: Screen, quiet: boolean) {
    this.#screen = screen;
    this.say = quiet ? () => {} : (text) => screen.note(text);
    screen.show(() => this.#status());
  }

  readonly onEvent = (event: RunEvent): void => {
    if (event.type === 'run.requested') {
      const { request, retryOf } = event.data;
      this.runId = event.runId;
      this.#events = [];
      this.#request = request;
      const retry = retryOf === null ? '' : `, the retry of ${retryOf}`;
      this.say(`run ${event.runId} on ${request.backend}${retry}`);
    }
    if (event.type === 'task.staged') this.say(copied(event.data, this.#request));
    // A failed call is reported at once, since its retries can take a while and the record only comes at the end.
    if ('call' in event.data && 'error' in event.data && event.type !== 'task.answeredLate')
      this.#failed(`${regionOf(event)}: ${describeEvent(event)}`);
    if (event.type === 'task.cancelled') this.#screen.stopWaitingForReader();
    this.#events.push(event);
    this.#record = undefined;
    this.#progress = '';
  };

  #failed(text: string): void {
    if (!this.#failures.has(text)) this.say(shortened(text));
    this.#failures.add(text);
  }

  readonly onProgress = (text: string): void => {
    this.#progress = text;
    if (this.#screen.isLive || performance.now() - this.#progressSaidAt < progressEveryMs) return;
    this.#progressSaidAt = performance.now();
    this.say(text);
  };

  #status(): string {
    if (this.#events.length === 0) return 'starting';
    this.#record ??= recordOf(this.#events);
    const record = this.#record;
    const { task, cleanup, deadlineMs } = record;
    const parts = [phaseWords(record), this.#progress];
    for (const [name, resource] of Object.entries(cleanup.resources)) {
      const wait = waitDetail(resource, record);
      if (wait !== undefined) parts.push(`${name} ${wait}`);
    }
    if (task.startedAt !== null && task.outcome === null) {
      const leftMs = Date.parse(task.startedAt) + deadlineMs - Date.now();
      parts.push(leftMs > 0 ? `${duration(Math.ceil(leftMs / 1000) * 1000)} left` : 'past the deadline');
    }
    return parts.filter(Boolean).join(' · ');
  }
}
