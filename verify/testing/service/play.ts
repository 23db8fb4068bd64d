import { fakeSystem } from '../../../fake-backend/backend.js';
import { virtualClock } from '../../../fake-backend/clock.js';
import type { LiveWorld } from '../../../fake-backend/live-world.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { sleep } from '../../../util/clock.js';
import { messageOf } from '../../../util/message-of.js';
import type { Violation } from '../../monitor.js';
import { isDriven } from '../../nothing-hidden.js';
import { restsOrIsClosed } from '../../returned-records.js';
import type { Scenario } from '../../scenario.js';
import { namedSecret } from '../../secrets.js';
import { SharedStore } from '../../shared-store.js';
import type { ServiceRule, ServiceUnderTest, StartService } from './contract.js';
import { argvOfCall, argvOfJob, Oracle } from './oracle.js';
import { type Process, Processes } from './processes.js';
import type { Job, ServiceStep } from './script.js';

const minuteMs = 60_000;
/** How long a service has to answer a call, or to finish what it has begun, once nothing goes wrong. */
const patienceMs = 60 * minuteMs;
/** A process that takes longer than this to shut down is killed. */
const shutdownMs = 30_000;
const session = 'chat';

/** One script, played on a service in a fake world of its own. */
export class Play {
  #violation: Violation | undefined;
  readonly #ignored: readonly string[];
  readonly #clock = virtualClock();
  readonly #live: LiveWorld;
  readonly #store: SharedStore;
  readonly #oracle = new Oracle(
    () => this.#live,
    (rule, message) => this.#report(rule, message),
  );
  readonly #processes: Processes;
  /** The calls that have no answer yet. */
  readonly #unanswered = new Set<{ readonly what: string }>();
  readonly #submitted = new Set<Job>();
  readonly #accepted = new Set<Job>();
  #lastCall = { number: 0, isAnswered: true };
  /** Something has happened that may make a correct service refuse a call. */
  #hasHadTrouble = false;
  #sessionMayHaveEnded = false;
  #outages = 0;

  constructor(start: StartService, providers: Scenario['providers'], ignored: readonly string[]) {
    const clock = this.#clock;
    this.#ignored = ignored;
    const { backend, live } = fakeSystem({
      clock,
      providers,
      task: (spec) => this.#oracle.task(spec),
      command: (spec) => this.#oracle.command(spec),
      onCall: ({ fault }) => fault?.fault.startsWith('crash-') && void this.#processes.replace(),
    });
    this.#live = live;
    this.#store = new SharedStore(clock.still(memoryStore()), clock, (event) => this.#oracle.committed(event));
    this.#processes = new Processes(start, {
      options: { backend, owner: 'simulation', secrets: namedSecret, onError() {} },
      store: this.#store,
      clock,
      onStart: (process) => this.#awaitStart(process),
    });
  }

  #report(rule: ServiceRule, message: string): void {
    if (!this.#ignored.includes(rule)) this.#violation ??= { invariant: rule, message };
  }

  /** A process that cannot start, as while its store is out, is started again. */
  #awaitStart(process: Process): void {
    const isExcused = this.#outages > 0;
    process.service.catch((error: unknown) => {
      if (!isExcused && !this.#hasHadTrouble) this.#report('answers', `the service did not start: ${messageOf(error)}`);
      void this.#processes.replace(process);
    });
  }

  /** Makes a call, and does not wait for it. Its answer is lost if the service is down, or dies first. */
  #call<Answer>(
    what: string,
    send: (service: ServiceUnderTest) => Answer,
    answered: (answer: Awaited<Answer>) => void,
    mayThrow: () => boolean = () => false,
  ): void {
    const process = this.#processes.current;
    if (process?.life.state !== 'running') return;
    const call = { what };
    this.#unanswered.add(call);
    const isAlive = (): boolean => process.life.state !== 'dead';
    const answer = async (): Promise<void> => {
      let given: Awaited<Answer>;
      try {
        given = await send(await process.service);
      } catch (error) {
        if (process.life.state !== 'running' || this.#hasHadTrouble || mayThrow()) return;
        return this.#report('answers', `with nothing wrong, ${what} threw: ${messageOf(error)}`);
      }
      if (isAlive()) answered(given);
    };
    void Promise.race([answer(), process.life.died]).then(() => this.#unanswered.delete(call));
  }

  #submit(job: Job): void {
    this.#submitted.add(job);
    this.#call(
      `submit of the ${job} job`,
      (service) => service.submit?.(job, argvOfJob(job)),
      () => this.#accepted.add(job),
    );
  }

  #read(job: Job, isLast = false): void {
    const isAccepted = this.#accepted.has(job);
    this.#call(
      `read of the ${job} job`,
      (service) => service.read?.(job),
      (answer) => {
        if (!answer) return isAccepted && this.#report('job-kept', `the ${job} job was accepted, and is now unknown`);
        this.#oracle.checkAnswer(job, answer);
        if (isLast && isAccepted) this.#oracle.checkLastAnswer(job, answer);
      },
      () => !isAccepted,
    );
  }

  #cancel(job: Job): void {
    // A submit may answer only once its job has ended, so a job that has a run counts as known too.
    const isKnown = this.#accepted.has(job) || this.#oracle.recordsOf(job).length > 0;
    this.#oracle.cancelAsked(job);
    this.#call(
      `cancel of the ${job} job`,
      (service) => service.cancel?.(job),
      () => isKnown && this.#oracle.cancelAgreed(job),
      () => !isKnown || this.#oracle.recordsOf(job).some(({ task }) => task.outcome !== null),
    );
  }

  #exec(again: boolean): void {
    if (this.#lastCall.number === 0 || (this.#lastCall.isAnswered && !again))
      this.#lastCall = { number: this.#lastCall.number + 1, isAnswered: false };
    const call = this.#lastCall;
    const mayBeCutShort = (): boolean =>
      this.#sessionMayHaveEnded || this.#oracle.recordsOf('session').some(({ task }) => task.outcome !== null);
    this.#call(
      `call ${call.number}`,
      (service) => service.exec?.(session, call.number, argvOfCall(call.number)),
      (result) => {
        call.isAnswered = true;
        if (result) this.#oracle.checkResult(call.number, result);
        if ((result?.exitCode ?? null) === null && !this.#hasHadTrouble && !mayBeCutShort())
          this.#report('answers', `with nothing wrong, call ${call.number} got no exit code`);
      },
      mayBeCutShort,
    );
  }

  #finish(): void {
    const open = this.#oracle.recordsOf('session').find(({ task }) => task.parked)?.runId;
    this.#sessionMayHaveEnded = true;
    this.#call(
      'finish',
      (service) => service.finish?.(session),
      (answer) => {
        if (answer) this.#oracle.checkAnswer('session', answer);
        if (this.#oracle.recordsOf('session').some(({ runId, task }) => runId === open && task.parked))
          this.#report('finish-ends', 'finish has answered, and the session is still open');
      },
      () => open === undefined,
    );
  }

  async #restart(): Promise<void> {
    const process = this.#processes.current;
    if (process === undefined) return;
    process.life.state = 'closing';
    const over = new AbortController();
    const shutDown = process.service.then((service) => service.shutDown?.());
    const failed = (error: unknown): unknown =>
      this.#hasHadTrouble || this.#report('answers', `with nothing wrong, shutDown threw: ${messageOf(error)}`);
    await Promise.race([shutDown.catch(failed), sleep(this.#clock, shutdownMs, over.signal)]);
    over.abort();
    await this.#processes.replace(process);
  }

  async #perform(step: ServiceStep): Promise<unknown> {
    switch (step.do) {
      case 'submit':
        return this.#submit(step.job);
      case 'read':
        return this.#read(step.job);
      case 'cancel':
        return this.#cancel(step.job);
      case 'exec':
        return this.#exec(step.again ?? false);
      case 'finish':
        return this.#finish();
      case 'wait':
        return sleep(this.#clock, step.ms);
      case 'crash':
        return this.#processes.replace();
      case 'restart':
        return this.#restart();
      case 'heal':
        return this.#live.script.heal();
      case 'fault':
        this.#hasHadTrouble = true;
        return this.#live.script.add(step);
      case 'store-outage':
        this.#hasHadTrouble = true;
        this.#outages++;
        return void this.#store.fail(step.ms, false).then(() => this.#outages--);
    }
  }

  /** Waits for as long as there is a problem, within the patience, and gives the one that is left. */
  async #outwait(problem: () => string | undefined): Promise<string | undefined> {
    const until = this.#clock.now() + patienceMs;
    for (let pauseMs = 1; this.#violation === undefined; pauseMs = Math.min(10 * pauseMs, minuteMs)) {
      await sleep(this.#clock, pauseMs);
      const found = problem();
      if (found === undefined || this.#clock.now() >= until) return found;
    }
    return undefined;
  }

  #busyWith(): string | undefined {
    const [call] = this.#unanswered;
    if (call !== undefined) return `${call.what} has no answer`;
    if (this.#processes.current === undefined || this.#outages > 0) return 'the service is down';
    return [...this.#store.runs.values()].some((run) => run.open && isDriven(run)) ? 'a run goes on' : undefined;
  }

  /** A run that nobody drives, though it waits for neither an operator nor a session's next call. */
  #abandoned(): string | undefined {
    for (const [runId, run] of this.#store.runs) {
      const subject = this.#oracle.subjectOf(runId);
      const record = subject && this.#oracle.recordsOf(subject).find((one) => one.runId === runId);
      if (!run.open || !record || restsOrIsClosed(record)) continue;
      return `${subject === 'session' ? 'the session' : `the run of the ${subject} job`} is left ${record.phase}`;
    }
    return undefined;
  }

  async #readAll(isLast: boolean): Promise<void> {
    for (const job of this.#submitted) this.#read(job, isLast);
    await this.#outwait(() => this.#busyWith());
  }

  /** What follows every script: a look at each job under the faults that are left, and one more after a recovery. */
  async #ending(): Promise<void> {
    await this.#outwait(() => this.#busyWith());
    await this.#readAll(false);
    this.#live.script.heal();
    const stalled = await this.#outwait(() => this.#busyWith());
    if (stalled) this.#report('answers', `an hour after the last fault, ${stalled}`);
    await this.#restart();
    // A service may keep a job to itself for a while before it starts the run.
    const waiting = (): string | undefined =>
      [...this.#accepted].find((job) => this.#oracle.recordsOf(job).length === 0);
    await this.#outwait(() => this.#busyWith() ?? this.#abandoned() ?? waiting());
    const abandoned = this.#abandoned();
    if (abandoned) this.#report('nothing-abandoned', `an hour after a restart, ${abandoned}`);
    // The service gets a moment to note how its runs have ended. With the faults gone, no read has an excuse.
    await sleep(this.#clock, minuteMs);
    this.#hasHadTrouble = false;
    await this.#readAll(true);
  }

  /** Starts a process only to see which calls it takes. It throws what the service throws. */
  async probe(): Promise<ServiceUnderTest> {
    return this.#processes.start().service.finally(() => this.#processes.end());
  }

  /** Gives the first rule that the service breaks. */
  async run(script: readonly ServiceStep[]): Promise<Violation | undefined> {
    try {
      this.#processes.start();
      for (const step of script) {
        await this.#perform(step);
        // What needs no provider is done before the next step.
        await sleep(this.#clock, 1);
        if (this.#violation) return this.#violation;
      }
      await this.#ending();
      return this.#violation;
    } finally {
      this.#processes.end();
    }
  }
}
