import { CloseoutError } from '../events/errors.js';
import { messageOf } from '../util/message-of.js';
import { stderr, warn } from './streams.js';

/** The flags or files of a command are wrong. It exits with 2. */
export function badUsage(message: string, cause?: unknown): CloseoutError {
  return new CloseoutError('bad-request', message, { cause });
}

/** Says what went wrong, and gives the exit code: 2 for bad usage, and otherwise the command's own. */
export function reportFailure(error: unknown, exitCode: number): number {
  warn(messageOf(error));
  if (process.env.CLOSEOUT_DEBUG && error instanceof Error) void stderr.lines([error.stack ?? '']);
  return error instanceof CloseoutError && error.code === 'bad-request' ? 2 : exitCode;
}

/** Loads a part that needs optional peers, and says how to install them if one is missing. */
export function withPeers<Module>(packages: readonly string[], loading: Promise<Module>): Promise<Module> {
  return loading.catch((error: NodeJS.ErrnoException) => {
    const isPeer = packages.some((name) => error.message.includes(`'${name}'`));
    if (error.code !== 'ERR_MODULE_NOT_FOUND' || !isPeer) throw error;
    const install = `npm install ${packages.join(' ')}`;
    throw badUsage(`This needs ${packages.join(' and ')} beside closeout. Run: ${install}`, error);
  });
}
