import { execFile, execFileSync } from 'node:child_process';
import {
  chmodSync,
  chownSync,
  copyFileSync,
  createReadStream,
  createWriteStream,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { hostFrom } from '../../backends/kit/index.js';
import { ProviderError } from '../../index.js';
import { fileFolder, remove } from '../file-folder.js';

/** Where scripts/fetch-busybox.sh puts it. */
const fetched = fileURLToPath(new URL('../../.cache/busybox/bin', import.meta.url));

const which = (name) =>
  execFileSync('sh', ['-c', `command -v ${name} || { echo "These tests need ${name}." >&2; exit 1; }`], {
    encoding: 'utf8',
    env: { PATH: `${fetched}:${process.env.PATH}` },
  }).trim();

/** A PATH on which `sh` is this shell. With BusyBox, it has nothing else. */
function pathWith(shell) {
  const bin = mkdtempSync(join(fileFolder(), 'bin-'));
  chmodSync(bin, 0o755);
  // A copy, since the task's user may not be let into the clone.
  const program = join(bin, shell);
  copyFileSync(which(shell), program);
  const names =
    shell === 'busybox' ? execFileSync(program, ['--list'], { encoding: 'utf8' }).trim().split('\n') : ['sh'];
  for (const name of names) if (name !== shell) symlinkSync(program, join(bin, name));
  return shell === 'busybox' ? bin : `${bin}:/usr/bin:/bin:/usr/sbin:/sbin`;
}

/** A provider whose sandboxes are folders of this machine, and the three calls for them. `plain` is for a sandbox that gives no root. */
export function folderSandboxes({ shell = 'dash', plain = false } = {}) {
  const dir = mkdtempSync(join(fileFolder(), 'é '));
  chmodSync(dir, 0o755);
  const PATH = pathWith(shell);
  const user = plain && process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  const own = (path) => user.uid && chownSync(path, user.uid, user.gid);
  const read = (id) =>
    existsSync(join(dir, id, 'intent')) ? JSON.parse(readFileSync(join(dir, id, 'intent'), 'utf8')) : null;
  const need = (id) => {
    if (read(id) === null) throw new ProviderError('refused', 'no such sandbox');
  };
  const provider = {
    scope: `folders:${dir}`,
    async create({ name, labels }) {
      mkdirSync(join(dir, name), { mode: 0o755 });
      own(join(dir, name));
      writeFileSync(join(dir, name, 'intent'), JSON.stringify({ id: name, name, labels, revision: null }));
      return { id: name };
    },
    inspect: async (id) => read(id),
    list: async () => ({ resources: readdirSync(dir).flatMap((id) => read(id) ?? []), next: null, complete: true }),
    async delete(id) {
      if (read(id) === null) return 'not-found';
      // As in a real sandbox, no call gets in once the delete has begun.
      remove(join(dir, id, 'intent'));
      await new Promise((resolve) =>
        execFile(
          'sh',
          ['-c', 'for i in 1 2 3 4 5; do rm -rf "$0" && break; chmod -R u+rwx "$0"; done', join(dir, id)],
          resolve,
        ),
      );
      return 'accepted';
    },
  };
  const calls = {
    root: (id) => join(dir, id, 'box'),
    async run(id, [program, ...args], { signal }) {
      need(id);
      const options = { encoding: 'buffer', env: { PATH }, cwd: '/', maxBuffer: 2 ** 16, signal, ...user };
      return new Promise((resolve) =>
        execFile(program, args, options, (error, stdout, stderr) =>
          resolve({ exitCode: error?.code ?? 0, stdout, stderr }),
        ),
      );
    },
    async upload(id, path, bytes) {
      need(id);
      await pipeline(bytes, createWriteStream(path));
      own(path);
    },
    download: (_id, path) => createReadStream(path),
  };
  return { dir, bin: PATH.split(':')[0], provider, calls, host: hostFrom(provider, calls) };
}
