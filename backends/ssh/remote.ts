import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { pipeline } from 'node:stream/promises';
import { ProviderError } from '../../events/errors.js';
import { shellQuote } from '../../util/shell-quote.js';
import { shareOf } from './connections.js';
import type { Settings } from './settings.js';

/** These come before the user's configuration, and so win over it. */
const OPTIONS = [
  ...['BatchMode=yes', 'StrictHostKeyChecking=yes', 'NoHostAuthenticationForLocalhost=no', 'LogLevel=ERROR'],
  ...['ForwardAgent=no', 'ForwardX11=no', 'ClearAllForwardings=yes', 'PermitLocalCommand=no', 'RemoteCommand=none'],
  ...['ConnectTimeout=20', 'ServerAliveInterval=10', 'ControlMaster=auto', 'ControlPersist=10'],
].flatMap((option) => ['-o', option]);

/** All that the login shell parses, which means the same to sh, csh and fish. The script is the first line of input. */
const COMMAND = `exec sh -c 'read -r co_line && eval "$(echo "$co_line" | base64 -d)"'`;

export interface Ending {
  readonly exitCode: number;
  readonly stderr: Buffer;
}

function unanswered({ destination, configFile }: Settings, said: string): ProviderError {
  const login = `ssh ${configFile ? `-F ${shellQuote(configFile)} ` : ''}${destination}`;
  const reason = said.includes('Host key verification failed')
    ? `Its host key ${/has changed/i.test(said) ? 'has changed' : 'is not known'}. Check it with "${login}".`
    : said.trim().replace(/\s+/g, ' ');
  return new ProviderError('unknown', `ssh got no answer from ${destination}. ${reason}`.trim());
}

/**
 * Runs a script on the machine, and yields what it prints. Its output lies between two marks, since a login can print
 * anything. The second has its exit code, since ssh's own 255 can mean that or a broken connection.
 */
export async function* remote(
  settings: Settings,
  script: string,
  input: AsyncIterable<Uint8Array> | undefined,
  signal: AbortSignal,
): AsyncGenerator<Buffer, Ending> {
  const { destination = '', configFile } = settings;
  const mark = randomBytes(16).toString('hex');
  const line = `${Buffer.from(`printf ${mark}\n(\n${script}\n)\nprintf '${mark}%03d' $?`).toString('base64')}\n`;
  const target = [...(configFile ? ['-F', configFile] : []), '--', destination];
  const share = await shareOf(JSON.stringify(target));
  try {
    signal.throwIfAborted();
    const child = spawn('ssh', ['-T', '-S', share.socket, ...OPTIONS, ...target, COMMAND], {
      // BatchMode does not reach a jump host's ssh, which is left with no terminal or window in which to prompt.
      detached: true,
      env: { ...process.env, SSH_ASKPASS_REQUIRE: 'never' },
    });
    let stderr = Buffer.alloc(0);
    const hear = (piece: Buffer): void => {
      stderr = Buffer.concat([stderr, piece]).subarray(-2000);
    };
    child.stderr.on('data', hear);
    child.on('error', ({ message }) => hear(Buffer.from(`Install OpenSSH's client: ${message}.`)));
    const closed = new Promise((resolve) => child.on('close', resolve));
    const abandon = (): void => {
      child.kill();
      // The shared connection holds the other ends of these, for as long as the command runs.
      for (const stream of child.stdio) stream?.destroy();
    };
    signal.addEventListener('abort', abandon);
    try {
      // Input that does not arrive shows as a missing mark, or as a file with the wrong hash.
      pipeline(async function* () {
        yield line;
        yield* input ?? [];
      }, child.stdin).catch(() => {});
      let held = Buffer.alloc(0);
      let marks = 0;
      for await (const piece of child.stdout) {
        share.opened();
        held = Buffer.concat([held, piece]);
        while (marks < 2) {
          const at = held.indexOf(mark);
          const clear = at < 0 ? Math.max(0, held.length - mark.length) : at;
          if (marks === 1 && clear > 0) yield held.subarray(0, clear);
          held = held.subarray(at < 0 ? clear : at + mark.length);
          if (at < 0) break;
          marks++;
        }
      }
      await closed;
      if (marks < 2 || held.length < 3) throw unanswered(settings, `${stderr}`);
      return { exitCode: Number(`${held.subarray(0, 3)}`), stderr };
    } finally {
      signal.removeEventListener('abort', abandon);
      abandon();
    }
  } finally {
    share.release();
  }
}

export async function whole(output: AsyncGenerator<Buffer, Ending>): Promise<Ending & { readonly stdout: Buffer }> {
  const pieces: Buffer[] = [];
  let step = await output.next();
  for (; !step.done; step = await output.next()) pieces.push(step.value);
  return { ...step.value, stdout: Buffer.concat(pieces) };
}
