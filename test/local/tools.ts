import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Writes executable files under a home. A file in a `bin` or `shims` folder is a shell script. */
export function install(home: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    const path = join(home, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, /(bin|shims)\/[^/]+$/.test(name) ? `#!/bin/sh\n${text}\n` : text);
    chmodSync(path, 0o755);
  }
}

/** The PATH of a user with these folders of their home in front of the system's. */
export const pathWith = (home: string, ...folders: string[]) =>
  [...folders.map((folder) => join(home, folder)), '/usr/bin', '/bin'].join(':');

const manager = (name: string, variable: string, folder: string, bin: string, data: string) => ({
  name,
  bin,
  files: {
    [`${bin}/${name}`]: '',
    [`${bin}/tool`]: `cat "\${${variable}:-$HOME/${folder}}/${data}"`,
    [`${folder}/${data}`]: 'works',
    [`${dirname(bin)}/credentials`]: 'token',
  },
});

/** Stand-ins whose `tool` finds its data as the real ones do: by a variable, or else under HOME. */
export const managers = [
  manager('rustup', 'RUSTUP_HOME', '.rustup', '.cargo/bin', 'toolchains/stable/data'),
  manager('pyenv', 'PYENV_ROOT', '.pyenv', '.pyenv/shims', 'versions/3/data'),
  manager('rbenv', 'RBENV_ROOT', '.rbenv', '.rbenv/shims', 'versions/3/data'),
  manager('asdf', 'ASDF_DATA_DIR', '.asdf', '.asdf/shims', 'installs/a/data'),
  manager('mise', 'MISE_DATA_DIR', '.local/share/mise', '.local/share/mise/shims', 'installs/a/data'),
  manager('volta', 'VOLTA_HOME', '.volta', '.volta/bin', 'tools/image/data'),
];
