import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { isWithin } from '../file-patterns.js';
import { findProgram, pathFolders } from './programs.js';
import { realPath } from './root.js';

/** What the tools on the caller's PATH need in order to work in a task, which has another HOME. */
export interface Toolchains {
  readonly env: Readonly<Record<string, string>>;
  /** Their programs and libraries, without the settings and credentials that lie beside them. */
  readonly paths: readonly string[];
}

interface VersionManager {
  readonly program: string;
  /** The variable that names its data folder, and that folder if the variable is not set. */
  readonly variable: string;
  readonly folder: string;
  /** The caller's variables that choose a version. */
  readonly choices?: RegExp;
  /** What runs a tool, relative to the data folder. */
  readonly parts: readonly string[];
}

const CONDA_PARTS = ['bin', 'lib', 'lib64', 'libexec', 'include', 'share', 'ssl', 'x86_64-conda-linux-gnu'];

function versionManagers(): VersionManager[] {
  const home = (path: string): string => join(homedir(), path);
  const cargoBin = resolve(process.env.CARGO_HOME || home('.cargo'), 'bin');
  return [
    ...['pyenv', 'rbenv', 'nodenv'].map((program) => ({
      program,
      variable: `${program.toUpperCase()}_ROOT`,
      folder: home(`.${program}`),
      choices: new RegExp(`^${program.toUpperCase()}_VERSION$`),
      parts: ['bin', 'libexec', 'plugins', `${program}.d`, 'shims', 'version', 'versions'],
    })),
    {
      program: 'rustup',
      variable: 'RUSTUP_HOME',
      folder: home('.rustup'),
      choices: /^RUSTUP_(TOOLCHAIN|AUTO_INSTALL)$/,
      parts: ['settings.toml', 'toolchains', 'update-hashes', cargoBin],
    },
    {
      program: 'asdf',
      variable: 'ASDF_DATA_DIR',
      folder: home('.asdf'),
      choices: /^ASDF_\w+_VERSION$/,
      parts: ['bin', 'installs', 'lib', 'plugins', 'shims'],
    },
    {
      program: 'mise',
      variable: 'MISE_DATA_DIR',
      folder: join(process.env.XDG_DATA_HOME || home('.local/share'), 'mise'),
      choices: /^MISE_\w+_VERSION$/,
      parts: ['installs', 'plugins', 'shims'],
    },
    { program: 'volta', variable: 'VOLTA_HOME', folder: home('.volta'), parts: ['bin', 'tools'] },
    { program: 'sdk', variable: 'SDKMAN_DIR', folder: home('.sdkman'), parts: ['candidates'] },
  ];
}

/** The version managers and conda environments that the caller's PATH leads to. */
export function findToolchains(): Toolchains {
  const env: Record<string, string> = {};
  const paths = pathFolders().flatMap(condaParts);
  for (const { program, variable, folder, choices, parts } of versionManagers()) {
    const data = resolve(process.env[variable] || folder);
    const found = findProgram(program);
    if (!existsSync(data) || !(found || pathFolders().some((path) => isWithin(path, data)))) continue;
    env[variable] = data;
    for (const [name, value = ''] of Object.entries(process.env)) if (choices?.test(name)) env[name] = value;
    paths.push(...parts.map((part) => resolve(data, part)), ...(found ? [found] : []));
  }
  const existing = [...new Set(paths)].filter((path) => existsSync(path));
  return { env, paths: existing.filter((path) => !existing.some((other) => other !== path && isWithin(path, other))) };
}

/** The folder in which a tool was installed, if this is the `bin` of one that holds nothing else of the user's. */
export function prefixOf(bin: string): string | undefined {
  const prefix = dirname(bin);
  const isPersonal = prefix === '/' || isWithin(realPath(join(homedir(), '.local')), realPath(prefix));
  return basename(bin) === 'bin' && existsSync(join(prefix, 'lib')) && !isPersonal ? prefix : undefined;
}

function condaParts(bin: string): string[] {
  const prefix = prefixOf(bin);
  return prefix && existsSync(join(prefix, 'conda-meta')) ? CONDA_PARTS.map((part) => join(prefix, part)) : [];
}
