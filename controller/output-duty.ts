import { hasLostSecret, taskProcess } from '../machines/standing.js';
import type { Audience } from './audience.js';
import { OutputPump } from './output.js';
import type { RunContext } from './perform.js';
import { gatherSecrets } from './perform-host.js';

/** When one driver copies its task's output, and when it has to stop. */
export class OutputDuty {
  readonly #run: RunContext;
  readonly #audience: Audience;
  #pump: OutputPump | undefined;
  #draining: Promise<void> | undefined;
  #drained = false;
  /** This driver sent the task, so it knows every secret that the task got. */
  #sentHere = false;

  constructor(run: RunContext, audience: Audience) {
    this.#run = run;
    this.#audience = audience;
  }

  taskSent(holding: Promise<boolean>): void {
    this.#sentHere = true;
    this.start(holding);
  }

  /** Starts copying, if there is output on a host and anyone to give it to. */
  start(holding: Promise<boolean>): void {
    const { state } = this.#run.journal;
    const isWanted = state.plan.request.maxOutputBytes > 0 || this.#audience.followers.some(({ onOutput }) => onOutput);
    if (this.#pump !== undefined || !isWanted || taskProcess(state) === 'none') return;
    const ready = this.#sentHere ? holding : holding.then((held) => held && this.#canMask()).catch(() => false);
    this.#pump = new OutputPump(this.#run, { ready, resumed: !this.#sentHere, deliver: this.#audience.output });
  }

  /** A named secret may have been rotated since, and today's value would not mask the one that the task got. */
  async #canMask(): Promise<boolean> {
    const { backend, journal } = this.#run;
    if (backend.providers.host.masksOutput) return true;
    if (journal.state.plan.request.secrets.length > 0 || hasLostSecret(journal.state)) return false;
    await gatherSecrets(this.#run);
    return true;
  }

  notice(): void {
    if (this.#pump && taskProcess(this.#run.journal.state) !== 'may-run') this.#pump.taskEnded();
  }

  /** Whether the rest of the output is copied. If not, `then` is called once it is. */
  isDrained(then: () => void): boolean {
    if (this.#pump === undefined || this.#drained) return true;
    this.#draining ??= this.#pump.drain().then(() => {
      this.#drained = true;
      then();
    });
    return false;
  }

  async end(drain: boolean): Promise<void> {
    await (drain ? this.#pump?.drain() : this.#pump?.stop());
  }
}
