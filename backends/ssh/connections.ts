import { mkdtempSync, readdirSync, rmSync } from 'node:fs';

/** How long an idle connection stays open. ssh keeps this time, so a connection also ends after a killed controller. */
export const IDLE_SECONDS = 10;
/** sshd allows 10 sessions on a connection, and one whose call was given up counts until its command ends. */
const MAX_CALLS = 8;

interface Connection {
  readonly key: string;
  /** Holds the control socket. No other process uses it, so each checks the host key for itself. */
  readonly folder: string;
  calls: number;
  opening?: Promise<void>;
  idle?: NodeJS.Timeout;
}

/** One call's share of a connection. */
export interface Share {
  readonly folder: string;
  /** Says that the machine has answered, so that other calls can join. */
  opened(): void;
  release(): void;
}

const connections = new Set<Connection>();

function drop(connection: Connection): void {
  connections.delete(connection);
  rmSync(connection.folder, { recursive: true, force: true });
  if (connections.size === 0) process.off('exit', dropAll);
}

function dropAll(): void {
  connections.forEach(drop);
}

function add(key: string): Connection {
  // A socket's path has about 100 bytes at most, for which TMPDIR can be too long.
  const connection = { key, folder: mkdtempSync('/tmp/closeout-ssh-'), calls: 0 };
  if (connections.size === 0) process.on('exit', dropAll);
  connections.add(connection);
  return connection;
}

/** Finds room on a connection for this key. One call opens it while the others wait, since sshd drops a rush of logins. */
export async function shareOf(key: string): Promise<Share> {
  const connection = [...connections].find((one) => one.key === key && one.calls < MAX_CALLS) ?? add(key);
  const isFirst = connection.opening === undefined && readdirSync(connection.folder).length === 0;
  clearTimeout(connection.idle);
  connection.calls++;
  let opened = (): void => {};
  if (isFirst) {
    connection.opening = new Promise<void>((resolve) => {
      opened = resolve;
    }).then(() => {
      connection.opening = undefined;
    });
  } else await connection.opening;
  return {
    folder: connection.folder,
    opened,
    release() {
      opened();
      if (--connection.calls === 0) connection.idle = setTimeout(drop, IDLE_SECONDS * 1000, connection).unref();
    },
  };
}
