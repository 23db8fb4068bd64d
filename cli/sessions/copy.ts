import { lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { filePattern, isWithin } from '../../backends/file-patterns.js';
import type { Sandbox } from '../../controller/requests/request.js';
import { maxBytes } from '../../controller/task/read-whole.js';
import { checkPlace } from '../../controller/task/save-artifacts.js';
import { CloseoutError } from '../../events/errors.js';
import { eachAtMost } from '../../util/each-at-most.js';
import { messageOf } from '../../util/message-of.js';
import { pathProblem, tidyPath } from '../../util/paths.js';
import { badUsage } from '../failures.js';

const filesAtOnce = 8;
/** Each file that goes in is one of the session's 10,000 commands. */
const mostFilesIn = 2000;
const pathsPerCommand = 200;

interface Found {
  /** Relative to the source, which is `.` itself if it is a file. */
  readonly path: string;
  readonly plain: boolean;
  readonly bytes: number;
  readonly mode?: number | undefined;
}

function inWorkspace({ root }: Sandbox, given: string): string {
  const path = given.startsWith('/') && root !== '.' ? relative(root, given) || '.' : given;
  if (pathProblem(path) === undefined) return tidyPath(path);
  throw badUsage(`${JSON.stringify(given)} is not inside the workspace. Give a path from its top, with no "..".`);
}

/** As with `cp`, a source keeps its name inside a folder, unless it ends in a dot. */
function nameIn(folder: string, source: string): string {
  return basename(source) === '..' ? folder : join(folder, basename(source));
}

function refuseLarge(source: string, found: readonly Found[], advice: string): void {
  const large = found.find(({ plain, bytes }) => plain && bytes > maxBytes);
  if (large) throw new CloseoutError('too-large', `${join(source, large.path)} is over 64 MiB. ${advice}`);
}

function leftOut(source: string, found: readonly Found[]): string[] {
  return found.filter(({ plain }) => !plain).map(({ path }) => join(source, path));
}

/** Only the source itself is followed, if it is a symlink. */
function* walk(source: string, path = '.'): Generator<Found> {
  const stats = (path === '.' ? statSync : lstatSync)(join(source, path));
  if (!stats.isDirectory()) return yield { path, plain: stats.isFile(), bytes: stats.size, mode: stats.mode };
  for (const name of readdirSync(join(source, path))) yield* walk(source, join(path, name));
}

async function isFolder(sandbox: Sandbox, path: string): Promise<boolean> {
  return sandbox.readFile(path).then(
    () => false,
    (error: unknown) => error instanceof CloseoutError && error.code === 'is-a-folder',
  );
}

async function makeExecutable(sandbox: Sandbox, paths: readonly string[]): Promise<void> {
  for (let at = 0; at < paths.length; at += pathsPerCommand) {
    const words = paths.slice(at, at + pathsPerCommand).map((path) => `./${path}`);
    const { exitCode, stderr } = await sandbox.exec(['chmod', '+x', ...words], { cwd: '.' });
    if (exitCode !== 0) throw new Error(`The files are copied, but chmod failed there: ${stderr.trim()}`);
  }
}

/** Copies a file or folder into a sandbox, and gives the paths that it left out. */
export async function copyIn(sandbox: Sandbox, source: string, target: string): Promise<string[]> {
  const base = inWorkspace(sandbox, target);
  if (!statSync(source, { throwIfNoEntry: false })) throw new CloseoutError('not-found', `There is no ${source} here.`);
  const found = [...walk(source)];
  const advice = `Pipe it in: tar -c PATH | closeout exec ${sandbox.runId} --stdin -- tar -x`;
  refuseLarge(source, found, advice);
  if (found.length > mostFilesIn) throw new CloseoutError('too-large', `${source} has over 2,000 files. ${advice}`);

  const top = target.endsWith('/') || (await isFolder(sandbox, base)) ? nameIn(base, source) : base;
  const files = found.filter(({ plain }) => plain);
  await eachAtMost(filesAtOnce, files, ({ path }) =>
    sandbox.writeFile(join(top, path), readFileSync(join(source, path))),
  );
  const programs = files.filter(({ mode = 0 }) => mode & 0o100).map(({ path }) => join(top, path));
  await makeExecutable(sandbox, programs);
  return leftOut(source, found);
}

/** Replaces a file, and never writes through a link to another. The umask applies. */
function replace(file: string, bytes: Uint8Array, mode = 0o666): void {
  mkdirSync(dirname(file), { recursive: true });
  rmSync(file, { force: true });
  writeFileSync(file, bytes, { flag: 'wx', mode: mode & 0o777 });
}

/** Copies a file, a folder or a glob's matches out of a sandbox, and gives the paths that it left out. */
export async function copyOut(sandbox: Sandbox, source: string, target: string): Promise<string[]> {
  const named = inWorkspace(sandbox, source);
  const entries = await sandbox.listFiles(named);
  if (entries.length === 0) {
    const advice = `See what there is: closeout exec ${sandbox.runId} -- ls`;
    throw new CloseoutError('not-found', `The session has no file at ${JSON.stringify(source)}. ${advice}`);
  }
  const isGlob = !entries.every(({ path }) => isWithin(path, named));
  const base = isGlob ? filePattern(named).base : named;
  const found = entries.map((entry): Found => {
    const path = relative(`/${base}`, `/${entry.path}`) || '.';
    // The names come from the sandbox, so one that is not below the source is never written.
    return { ...entry, path, plain: entry.plain && pathProblem(path) === undefined };
  });
  const files = found.filter(({ plain }) => plain);
  refuseLarge(base, files, 'Save it as an artifact, or split it.');

  const existing = statSync(target, { throwIfNoEntry: false });
  if (existing?.isDirectory() === false && files.some(({ path }) => path !== '.')) {
    throw badUsage(`${target} is a file, so it cannot take a folder's files. Choose another target.`);
  }
  const isInto = target.endsWith('/') || existing?.isDirectory();
  const top = isInto && !isGlob && basename(source) !== '.' ? basename(named) : '.';
  const placeOf = ({ path }: Found): string => join(top, path);
  try {
    const known = new Map<string, boolean>();
    for (const file of files) checkPlace(target, placeOf(file), false, known);
  } catch (error) {
    throw new Error(`Nothing was copied: ${messageOf(error)}. Move it, or choose another target.`, { cause: error });
  }
  await eachAtMost(filesAtOnce, files, async (file) => {
    const bytes = await sandbox.readFile(join(base, file.path));
    // A link or a device that the user named as the target is theirs to write through.
    const isNamed = placeOf(file) === '.' && lstatSync(target, { throwIfNoEntry: false })?.isFile() === false;
    if (isNamed) writeFileSync(target, bytes);
    else replace(join(target, placeOf(file)), bytes, file.mode);
  });
  return leftOut(base, found);
}
