import { isDeepStrictEqual } from 'node:util';
import type { Host } from '../../../backends/host.js';
import { pinMismatches } from '../../../events/report.js';
import { CallFailed, settle } from './caller.js';
import type { HostCheckOptions } from './options.js';
import { fails, killed, lingers, MARK, succeeds } from './probes.js';
import type { Resources } from './resources.js';
import { demand, once, type Rule, show } from './rules.js';
import { demandTimeout, QUIET_MS, resultOf, Sandbox } from './sandbox.js';

/** The rules for running a task. `ended` is a host on which the probe `fails` has run. */
export function taskRules(
  api: Resources,
  host: Host,
  ended: () => Promise<Sandbox>,
  options: HostCheckOptions,
): Rule[] {
  const open = (): Promise<Sandbox> => Sandbox.open(api, host, options);
  const deadlineMs = options.deadlineMs ?? 1000;
  const lingering = lingers(deadlineMs + 2 * api.patienceMs + 30_000);
  const first = once(open);
  const running = once(async () => {
    const sandbox = await open();
    await sandbox.startAndLeave(lingering);
    return sandbox;
  });

  /** Gives a rule a host of its own, and removes it at once, since an account may hold only a few. */
  const inOwn = (check: (sandbox: Sandbox) => Promise<void>) => async (): Promise<void> => {
    const sandbox = await open();
    // The last rule tries again, and reports a host that stays.
    await check(sandbox).finally(() => api.remove(sandbox.id).catch(() => {}));
  };

  return [
    {
      rule: 'new-host-is-ready',
      promise: 'A new host gives a handshake that fits its pin, can be staged twice, and reports "not-started".',
      async check() {
        const sandbox = await first();
        const handshake = await api.call('handshake', (context) => host.handshake(sandbox.id, host.pin ?? {}, context));
        demand(handshake.runtimeId, 'the handshake had no runtime id');
        const mismatches = pinMismatches(host.pin ?? {}, handshake);
        demand(mismatches.length === 0, mismatches.join('; '));
        await sandbox.stage();
        const report = await sandbox.report();
        demand(report.state === 'not-started', `the report was ${show(report)}`);
      },
    },
    {
      rule: 'success-is-reported',
      promise: 'A task gets its variables and secrets, and its exit 0 is reported, by execute and by report.',
      async check() {
        const sandbox = await first();
        const result = resultOf(await sandbox.execute(succeeds));
        demand(result.exitCode !== 9, 'the task lacked a variable, a secret or a secret file');
        const clean = result.exitCode === 0 && result.signal === null && !result.timedOut && result.durationMs >= 0;
        demand(clean, `the result was ${show(result)}`);
        const again = resultOf(await sandbox.report());
        demand(isDeepStrictEqual(again, result), `execute gave ${show(result)}, and report ${show(again)}`);
      },
    },
    {
      rule: 'exit-code-is-reported',
      promise: 'A task that fails is reported with its own exit code.',
      async check() {
        const result = resultOf(await (await ended()).report());
        demand(result.exitCode === fails.exitCode, `exit ${fails.exitCode} was reported as ${show(result)}`);
      },
    },
    {
      rule: 'missing-exit-code-is-not-zero',
      promise: 'A task that a signal kills is reported with the signal or as exit 128 + n, and never as exit 0.',
      check: inOwn(async (sandbox) => {
        const result = resultOf(await sandbox.execute(killed));
        const told = result.signal === 'SIGKILL' || result.exitCode === 137;
        demand(told && result.exitCode !== 0, `death by SIGKILL was reported as ${show(result)}`);
      }),
    },
    {
      rule: 'task-starts-once',
      promise: 'A second execute does not start the task again.',
      async check() {
        const sandbox = await first();
        const before = await sandbox.report();
        await settle(sandbox.execute(succeeds));
        const after = await sandbox.lastReport();
        demand((await sandbox.text(MARK.path)) !== MARK.text.repeat(2), 'the task wrote its file twice');
        demand(isDeepStrictEqual(before, after), `the report went from ${show(before)} to ${show(after)}`);
      },
    },
    {
      rule: 'stop-shuts-out-execute',
      promise: 'After a stop that came first, the task can never start, and stop keeps saying so.',
      check: inOwn(async (sandbox) => {
        const answer = await sandbox.stop(true);
        demand(answer === 'shut-out', `stop gave ${show(answer)} before any execute`);
        const report = await settle(sandbox.execute(fails));
        const ran = !(report instanceof CallFailed) && (report.state === 'running' || report.state === 'ended');
        demand(!ran, `execute after stop gave ${show(report)}`);
        demand((await sandbox.text(MARK.path)) === null, 'the task ran after stop had shut it out');
        const again = await sandbox.stop(false);
        demand(again === 'shut-out', `a second stop gave ${show(again)}`);
      }),
    },
    {
      rule: 'task-outlives-the-wait',
      promise: 'Neither an aborted execute nor a stop with unstartedOnly ends a task that has started.',
      async check() {
        const sandbox = await running();
        const answer = await sandbox.stop(true);
        demand(answer === 'started', `stop gave ${show(answer)} for a task that had started`);
        await api.sleep(QUIET_MS);
        const report = await sandbox.report();
        demand(report.state === 'running', `the report was ${show(report)}`);
      },
    },
    {
      rule: 'stop-ends-the-tree',
      promise: 'Stop answers once the task and its children are gone, and the task is not reported as exit 0.',
      async check() {
        const sandbox = await running();
        const answer = await sandbox.stop(false);
        demand(answer === 'started', `stop gave ${show(answer)} for a task that had started`);
        await sandbox.demandNoSurvivor();
        const report = await sandbox.lastReport();
        const over = report.state === 'invalid' || (report.state === 'ended' && report.result.exitCode !== 0);
        demand(over, `after stop the report was ${show(report)}`);
      },
    },
    {
      rule: 'deadline-holds',
      promise: 'The task and its children are stopped at the deadline, with nobody waiting, and that is a timeout.',
      check: inOwn(async (sandbox) => {
        await sandbox.startAndLeave(lingering, deadlineMs);
        try {
          demandTimeout(await sandbox.lastReport(deadlineMs + api.patienceMs), deadlineMs);
          await sandbox.demandNoSurvivor();
        } finally {
          await settle(sandbox.stop(false));
        }
      }),
    },
    {
      rule: 'deleted-host-stays-gone',
      promise: 'Once a host is deleted, report throws, and stage does not bring it back.',
      async check() {
        const sandbox = await first();
        await api.remove(sandbox.id);
        const report = await settle(sandbox.report());
        demand(report instanceof CallFailed, `report gave ${show(report)} for a deleted host`);
        await settle(sandbox.stage());
        demand((await api.inspect(sandbox.id)) === null, 'stage brought the host back');
      },
    },
  ];
}
