import { hash } from 'node:crypto';
import { APPENDED, type Build, FAILED_PHASE_CODE, PHASE_LOG } from './build.js';
import { ALIAS, DATA, EXCLUDED, FILES, LINKS, PROGRAM, STALE, TARGET } from './input.js';
import type { HostCheckOptions } from './options.js';
import { demand, demandEqual, NotApplicable, type Rule, show } from './rules.js';
import { contentOf, resultOf } from './sandbox.js';

/** The rules for what goes into a host, and for a task of several phases. */
export function buildRules(built: () => Promise<Build>, options: HostCheckOptions): Rule[] {
  return [
    {
      rule: 'input-is-copied',
      promise: 'Each file of the input arrives with its exact bytes, and the task cannot change the original.',
      async check() {
        const { sandbox, original } = await built();
        for (const [path, { bytes }] of Object.entries(FILES)) {
          demandEqual(path, await sandbox.content(path), contentOf(bytes));
        }
        demand(original === TARGET.text, `the task changed ${TARGET.path} in the input folder`);
      },
    },
    {
      rule: 'digest-follows-the-input',
      promise:
        "The same input gives the same digest. A change to a file's bytes or mode, or to the paths, gives another.",
      async check() {
        const { first, nothing, bytes, mode, paths } = (await built()).digests;
        demand(first === nothing, `the same input gave ${show(first)}, then ${show(nothing)}`);
        demand(bytes !== nothing, "the digest stayed the same when a file's bytes changed");
        demand(mode !== bytes, 'the digest stayed the same when a file became executable');
        demand(paths !== mode, 'the digest stayed the same when a file was removed');
      },
    },
    {
      rule: 'stage-leaves-no-stale-file',
      promise: 'A repeated stage removes what the input no longer has.',
      async check() {
        const { sandbox } = await built();
        demand((await sandbox.text(STALE)) === null, `${STALE} was still there from an earlier stage`);
      },
    },
    {
      rule: 'excluded-input-stays-out',
      promise: 'Nothing is copied that a folder or glob in the input\'s "exclude" names.',
      async check() {
        const { sandbox } = await built();
        for (const path of EXCLUDED) demand((await sandbox.text(path)) === null, `${path} was copied in`);
      },
    },
    {
      rule: 'input-keeps-its-modes',
      promise: 'A program in the input is executable in the workspace, and another file is not.',
      async check() {
        const { stdout } = await (await built()).sandbox.output();
        if (options.argv && stdout === '') throw new NotApplicable('"argv" ignores a probe\'s "showsExecutable"');
        demandEqual('asking what is executable', stdout, `${PROGRAM}: yes\n${DATA}: no\n`);
      },
    },
    {
      rule: 'input-keeps-its-links',
      promise: 'A symlink in the input arrives as a link to the same path, even if nothing is there.',
      async check() {
        const { sandbox } = await built();
        for (const path of Object.keys(LINKS)) {
          const found = (await sandbox.list(path)).map((entry) => ({ path: entry.path, plain: entry.plain }));
          demandEqual(`listing the link ${path}`, found, [{ path, plain: false }]);
        }
        demandEqual(`after a write to ${ALIAS}, its target`, await sandbox.text(TARGET.path), TARGET.text + APPENDED);
      },
    },
    {
      rule: 'staged-files-are-told',
      promise: 'A stage tells "onStaged" the SHA-256 of each file that it copied, and of no other.',
      async check() {
        const { told } = await built();
        if (told.size === 0) throw new NotApplicable('the host does not call "onStaged"');
        for (const [path, { bytes }] of Object.entries(FILES)) demandEqual(path, told.get(path), hash('sha256', bytes));
        for (const path of EXCLUDED) demand(!told.has(path), `it told of ${path}, which is excluded`);
      },
    },
    {
      rule: 'phases-run-in-order',
      promise: "Phases run in order in one workspace, and a later one has the task's variables and secrets too.",
      async check() {
        const { sandbox, report } = await built();
        demand(resultOf(report).exitCode !== 9, 'the second phase lacked a variable, a secret or a secret file');
        const ran = (await sandbox.text(PHASE_LOG))?.split('\n').slice(0, 3);
        demandEqual('the order of the phases', ran, ['first', 'second', 'third']);
      },
    },
    {
      rule: 'failed-phase-ends-the-task',
      promise: 'No phase starts after one that fails, and the task has its exit code.',
      async check() {
        const { sandbox, report } = await built();
        const { exitCode, phases } = resultOf(report);
        demand(!(await sandbox.text(PHASE_LOG))?.includes('fourth'), 'a phase ran after one had failed');
        demand(exitCode === FAILED_PHASE_CODE, `a phase's exit ${FAILED_PHASE_CODE} was reported as ${show(report)}`);
        const names = phases?.map(({ name }) => name);
        if (names) demandEqual('the report of the phases that began', names, ['first', 'second', 'third']);
      },
    },
  ];
}
