import { readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Host } from '../../../backends/host.js';
import type { Report } from '../../../events/report.js';
import { fakeRuntimeId } from '../../../fake-backend/world-host.js';
import { ALIAS, DATA, EXCLUDE, PROGRAM, putFile, STALE, TARGET, withFolder, writeInput } from './input.js';
import type { HostCheckOptions } from './options.js';
import { idle, type Probe, succeeds } from './probes.js';
import type { Resources } from './resources.js';
import { NotApplicable } from './rules.js';
import { Sandbox } from './sandbox.js';

/** Each phase appends its name to this file. */
export const PHASE_LOG = 'phases.txt';
export const FAILED_PHASE_CODE = 6;
export const APPENDED = 'through the link\n';
export const EMPTY_FOLDER = 'made/empty';
export const MADE_LINKS = {
  'made/link': 'file.txt',
  'made/chain': 'link',
  'made/folder': '../many',
  'made/outside': '../../closeout-no-such-file',
  'made/outside-chain': 'outside',
} as const;
/** Enough lie on each side of `kept.txt` to use up a small limit, in whichever order a host walks. */
const MANY = ['a.log', 'b.log', 'cache/c.txt', 'kept.txt', 'y.log', 'z.log'];

const firstPhase: Probe = {
  ...idle,
  folders: [EMPTY_FOLDER],
  files: {
    [PHASE_LOG]: 'first\n',
    [ALIAS]: APPENDED,
    'made/file.txt': 'made\n',
    ...Object.fromEntries(MANY.map((name) => [`many/${name}`, 'one of many\n'])),
    ...Object.fromEntries(Object.entries(MADE_LINKS).map(([path, symlink]) => [path, { symlink }])),
  },
  showsExecutable: [PROGRAM, DATA],
};

const PHASES: Readonly<Record<string, Probe>> = {
  first: firstPhase,
  second: { ...succeeds, files: { [PHASE_LOG]: 'second\n' } },
  third: { ...idle, name: 'fails', files: { [PHASE_LOG]: 'third\n' }, exitCode: FAILED_PHASE_CODE },
  fourth: { ...idle, files: { [PHASE_LOG]: 'fourth\n' } },
};

/** A host that was staged several times and then ran a task of four phases, and what was seen on the way. */
export interface Build {
  readonly sandbox: Sandbox;
  /** The digest of the first stage, and then after each of these changes in turn. */
  readonly digests: Readonly<Record<'first' | 'nothing' | 'bytes' | 'mode' | 'paths', string>>;
  /** What the last stage told `onStaged`. */
  readonly told: ReadonlyMap<string, string>;
  readonly report: Report;
  /** The text of `TARGET` in the input folder, once the task has ended. */
  readonly original: string;
}

export async function runBuild(api: Resources, host: Host, options: HostCheckOptions): Promise<Build> {
  if (host.pin?.runtimeId === fakeRuntimeId)
    throw new NotApplicable('the fake host copies no input and runs no phases');
  const sandbox = await Sandbox.open(api, host, options);
  return withFolder(async (dir) => {
    const told = new Map<string, string>();
    async function digestAfter(change: () => void): Promise<string> {
      change();
      told.clear();
      const input = { dir, include: [], exclude: EXCLUDE, gitOnly: false };
      return (await sandbox.stage(input, (path, sha256) => told.set(path, sha256))).digest;
    }
    writeInput(dir);
    const digests = {
      first: await digestAfter(() => putFile(dir, STALE, 'one')),
      nothing: await digestAfter(() => {}),
      bytes: await digestAfter(() => putFile(dir, STALE, 'two')),
      mode: await digestAfter(() => putFile(dir, STALE, 'two', 0o755)),
      paths: await digestAfter(() => rmSync(join(dir, dirname(STALE)), { recursive: true })),
    };
    const report = await sandbox.executePhases(PHASES);
    return { sandbox, digests, told, report, original: readFileSync(join(dir, TARGET.path), 'utf8') };
  });
}
