import { randomBytes } from 'node:crypto';
import { lstatSync, mkdirSync, readdirSync } from 'node:fs';
import { ProviderError } from '../../events/errors.js';

/** sshd allows 10 sessions on a connection, and one whose call was given up counts until its command ends. */
const MAX_CALLS = 8;

interface Connection {
  readonly key: string;
  /** Begins the name of its socket. No other process uses that, so each checks the host key for itself. */
  readonly name: string;
  calls: number;
  opening?: Promise<void>;
}

const connections: Connection[] = [];

/** A socket's path has about 100 bytes at most, for which TMPDIR can be too long. ssh removes each socket itself. */
function socketFolder(): string {
  const folder = `/tmp/closeout-ssh-${process.getuid?.()}`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { uid, mode } = lstatSync(folder);
  if (uid === process.getuid?.() && (mode & 0o077) === 0) return folder;
  throw new ProviderError('refused', `Another user could answer for ssh in ${folder}. Remove that folder.`);
}

/**
 * Finds room on a connection for this key. One call opens it while the others wait, since sshd drops a rush of logins.
 * `opened` says that the machine has answered, so that they can join.
 */
export async function shareOf(key: string): Promise<{ socket: string; opened(): void; release(): void }> {
  const folder = socketFolder();
  const found = connections.find((one) => one.key === key && one.calls < MAX_CALLS);
  const connection = found ?? { key, name: randomBytes(6).toString('hex'), calls: 0 };
  if (!found) connections.push(connection);
  connection.calls++;
  let opened = (): void => {};
  if (connection.opening || readdirSync(folder).some((name) => name.startsWith(connection.name))) {
    await connection.opening;
  } else {
    connection.opening = new Promise<void>((resolve) => {
      opened = resolve;
    }).then(() => {
      connection.opening = undefined;
    });
  }
  const release = (): void => {
    opened();
    connection.calls--;
  };
  // %C stands for the host, port and user, so an alias that is pointed elsewhere gets a new connection.
  return { socket: `${folder}/${connection.name}%C`, opened, release };
}
