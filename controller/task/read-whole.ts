import { buffer } from 'node:stream/consumers';
import type { Host } from '../../backends/host.js';
import { CloseoutError, type ErrorCode } from '../../events/errors.js';
import { ask } from '../calls/answers.js';
import type { Call } from '../calls/call.js';
import type { CallingRun } from './driven-run.js';
import { checkedRead, TooLarge } from './transfer.js';

/** A file that the function reads is held in memory. */
export const maxBytes = 64 * 2 ** 20;

const reasons = {
  'not-found': 'there is no such file',
  'is-a-folder': 'it is a folder',
  'not-a-plain-file':
    'it is a special file, or a symlink or behind one. With keepLinks, those inside the workspace are followed',
  'too-large': 'it is over 64 MiB. Save it as an artifact, or read a part of it with a command',
} satisfies Partial<Record<ErrorCode, string>>;

/** Reads a file for an interactive task's function. Each cause of a refusal has a code of its own. */
export async function readWhole(
  run: CallingRun,
  { host, id, call }: { readonly host: Host; readonly id: string; readonly call: Call },
  path: string,
): Promise<Buffer> {
  const { keepLinks = false } = run.journal.state.plan.request;

  async function read(source: string): Promise<Buffer | keyof typeof reasons> {
    const file = checkedRead(await host.readFile(id, source, maxBytes, call), maxBytes, call);
    if ('refused' in file) return file.refused;
    return buffer(file.bytes).catch((error: unknown) => {
      if (error instanceof TooLarge) return 'too-large';
      throw error;
    });
  }

  /** A read says only that a path is no plain file. A listing says what it is. */
  async function readAgain(): Promise<Buffer | keyof typeof reasons> {
    const listing = run.newCall('host');
    const options = { keepLinks, exclude: [] };
    const [first] = await ask(host, 'listFiles', listing, () => host.listFiles(id, path, 1, listing, options));
    if (first === undefined || first.kind === 'empty-folder' || first.path.startsWith(`${path}/`) || path === '.') {
      return 'is-a-folder';
    }
    return keepLinks && first.realPath !== undefined ? read(first.realPath) : 'not-a-plain-file';
  }

  const direct = await read(path);
  const result = direct === 'not-a-plain-file' ? await readAgain() : direct;
  if (typeof result !== 'string') return result;
  throw new CloseoutError(result, `${JSON.stringify(path)} cannot be read: ${reasons[result]}.`);
}
