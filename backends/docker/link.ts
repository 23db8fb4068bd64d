import { hash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../util/backoff.js';
import { type Answer, linesOf, malformed, needAnswer, newName, STATUS } from '../kit/answer.js';
import type { Argument, ProgramLink } from '../kit/link.js';
import { words } from '../kit/scripts.js';
import { readText } from './archive.js';
import type { Target } from './container.js';
import { asEngineFailure } from './engine.js';
import { NotRunning, type Shells, statusIfAlive, writeToSession } from './shells.js';
import { CONTROL, ROOT } from './supervisor.js';

const PROGRAM = `${CONTROL}/task/program.sh`;
const MAX_INLINE_BYTES = 2 ** 16;
export const MAX_SECRETS_BYTES = 2 ** 26;
/** A command can kill the shell that waits for it, and a container's streams close before the engine sees its end. */
const RETRIES = { tries: 6, firstMs: 25, factor: 3, maxMs: 2000 };

/** The way to the program in one container, as the kit's link is in a sandbox. It throws `NotRunning` if there is none. */
export function linkTo(target: Target, shells: Shells): ProgramLink {
  async function wordFor(argument: Argument): Promise<string> {
    if (typeof argument !== 'object') return String(argument);
    const given = 'text' in argument ? Buffer.from(argument.text) : argument;
    const body = given instanceof Uint8Array ? given : await buffer(given);
    if (body.length <= MAX_INLINE_BYTES) return `inline:${Buffer.from(body).toString('base64')}`;
    const name = `upload-${newName()}`;
    await writeToSession(target, `${CONTROL}/inbox`, [{ header: { name: `${name}.0`, mode: 0o644 }, body }]);
    return `${name}:${hash('sha256', body)}`;
  }

  async function send(args: readonly Argument[]): Promise<Answer> {
    const name = newName();
    const given = words(ROOT, name, ...(await Promise.all(args.map(wordFor))));
    const absent = `printf '@closeout ${name} ${STATUS.notInstalled} 0\\n\\n${name}\\n'`;
    const script = `(set -- ${given}; if [ -f ${PROGRAM} ]; then . ${PROGRAM}; else ${absent}; fi) </dev/null 2>&1`;
    return shells.run(target, name, script, (printed) => {
      const [said = ''] = printed.split('\n@closeout', 1);
      return needAnswer(Buffer.from(printed, 'latin1'), name, said.slice(-1000).trim());
    });
  }

  async function answerTo(args: readonly Argument[], tries: number): Promise<Answer> {
    for (let pauses = 0; ; pauses++) {
      try {
        return await send(args);
      } catch (error) {
        await statusIfAlive(target);
        if (error instanceof NotRunning || pauses + 1 === tries) throw error;
      }
      await sleep(backoffMs(RETRIES, pauses), undefined, { signal: target.signal });
    }
  }

  async function call(args: readonly Argument[], tries: number): Promise<string[]> {
    const answer = await answerTo(args, tries).catch(asEngineFailure);
    if (answer.status === STATUS.notInstalled) throw new NotRunning();
    return linesOf(answer);
  }

  return {
    ask: (...args) => call(args, RETRIES.tries),
    // An engine sets no limit on a call's time, and repeats none. So a verb runs once if it is sent once.
    job: (...args) => call(args, 1),
    async read(blob) {
      if ('bytes' in blob) return blob.bytes;
      throw malformed('it names a file');
    },
    async readWhole(path, sha256) {
      const text = await readText(target, `${ROOT}/${path}`, MAX_SECRETS_BYTES).catch(asEngineFailure);
      if (hash('sha256', text) === sha256) return Buffer.from(text);
      throw malformed(`${path} has changed`);
    },
  };
}
