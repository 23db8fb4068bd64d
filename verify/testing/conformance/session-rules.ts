import { readdirSync } from 'node:fs';
import type { Host, Session } from '../../../backends/host.js';
import { CallFailed, settle } from './caller.js';
import { withFolder } from './input.js';
import type { HostCheckOptions } from './options.js';
import { command, lingers, MARK } from './probes.js';
import type { Resources } from './resources.js';
import { demand, NotApplicable, once, type Rule, show } from './rules.js';
import { demandTimeout, resultOf, Sandbox } from './sandbox.js';

/** The rules for interactive tasks. */
export function sessionRules(api: Resources, host: Host, options: HostCheckOptions): Rule[] {
  async function start(deadlineMs?: number): Promise<{ sandbox: Sandbox; session: Session }> {
    const interact = host.interact?.bind(host);
    if (!interact) throw new NotApplicable('the host has no "interact"');
    const sandbox = await Sandbox.open(api, host, options);
    const task = sandbox.task(null, deadlineMs);
    return { sandbox, session: await api.call('interact', (context) => interact(sandbox.id, task, context)) };
  }
  const shared = once(start);

  return [
    {
      rule: 'session-runs-commands',
      promise: "A command's exit code and output are given back, and its files and written files can be read.",
      async check() {
        const { sandbox, session } = await shared();
        const result = await api.call('exec', () => session.exec({ argv: sandbox.argv(command) }));
        const same = (['exitCode', 'stdout', 'stderr'] as const).every((key) => result[key] === command[key]);
        demand(same, `a command that prints two lines and exits ${command.exitCode} gave ${show(result)}`);
        await api.call('writeFile', () => session.writeFile('new/folder/é.txt', Buffer.from('written')));
        demand((await sandbox.text('new/folder/é.txt')) === 'written', 'a written file did not read back');
        demand((await sandbox.text(MARK.path)) === MARK.text, "the command's file did not read back");
        const report = await sandbox.report();
        demand(report.state === 'running', `after a command failed, the report was ${show(report)}`);
      },
    },
    {
      rule: 'written-files-stay-in',
      promise: 'A write through a symlink that leads out, or onto one, is rejected or replaces the link.',
      async check() {
        const { sandbox, session } = await shared();
        await withFolder(async (outside) => {
          // A host with a file system of its own needs the folder too, or a write that followed the link would fail.
          const files = { 'out-folder': { symlink: outside }, 'out-file': { symlink: `${outside}/file.txt` } };
          const argv = sandbox.argv({ ...command, folders: [outside], files });
          await api.call('exec', () => session.exec({ argv }));
          for (const path of ['out-file', 'out-folder/new.txt', 'out-folder/deep/new.txt']) {
            const answer = await settle(api.call('writeFile', () => session.writeFile(path, Buffer.from('written'))));
            demand(readdirSync(outside).length === 0, `writing ${path} changed a folder outside the workspace`);
            const stayedIn = answer instanceof CallFailed || (await sandbox.text(path)) === 'written';
            demand(stayedIn, `writing ${path} succeeded, and the workspace has no such plain file`);
          }
        });
      },
    },
    {
      rule: 'session-ends-at-finish',
      promise: 'Finish reports its exit code, and no command runs after it.',
      async check() {
        const { sandbox, session } = await shared();
        for (const report of [await api.call('finish', () => session.finish(5)), await sandbox.report()]) {
          demand(resultOf(report).exitCode === 5, `finish(5) was reported as ${show(report)}`);
        }
        const late = await settle(api.call('exec', () => session.exec({ argv: sandbox.argv(command) })));
        demand(late instanceof CallFailed, `a command after finish gave ${show(late)}`);
      },
    },
    {
      rule: 'session-keeps-the-deadline',
      promise: 'The deadline cuts a command off, and a finish that comes later is a timeout.',
      async check() {
        const deadlineMs = options.deadlineMs ?? 1000;
        const { sandbox, session } = await start(deadlineMs);
        const argv = sandbox.argv(lingers(deadlineMs + 2 * api.patienceMs + 30_000));
        const wait = new AbortController();
        const sent = settle(api.call('exec', () => session.exec({ argv }), wait.signal));
        try {
          demandTimeout(await sandbox.lastReport(deadlineMs + api.patienceMs), deadlineMs);
          await sandbox.demandNoSurvivor();
          // On a slow machine the deadline can come before the command, which is then rejected.
          const result = await sent;
          demand(result instanceof CallFailed || result.exitCode !== 0, `the cut-off command gave ${show(result)}`);
          demandTimeout(await api.call('finish', () => session.finish(0)), deadlineMs);
        } finally {
          wait.abort();
          await settle(sandbox.stop(false));
        }
      },
    },
  ];
}
