import { dirname } from 'node:path';
import { isNearlyFull } from '../full-disk.js';
import type { Connection } from './connection.js';
import { isOutOfRoom } from './errors.js';
import { open, unlock } from './open.js';
import { giveUpFile, rewindLog, settleLog } from './reserve.js';

/** A store's file, which is opened on first use and draws on its reserve when the disk is full. */
export class DatabaseFile {
  readonly #path: string;
  #connection: Connection | undefined;
  #exclusive = false;

  constructor(path: string) {
    this.#path = path;
  }

  /** `work` is run again after a failure for lack of room, so it must change nothing if it throws. */
  use<T>(work: (connection: Connection) => T): T {
    if (this.#exclusive && !isNearlyFull(dirname(this.#path))) this.close();
    const remedies = [
      () => this.#connection && rewindLog(this.#connection),
      () => giveUpFile(this.#path),
      // The first process to open the file makes the log's index anew, and a running task can take the room for it.
      () => this.#open(true),
    ];
    for (let remedy: (() => unknown) | undefined; ; remedy = remedies.shift()) {
      try {
        remedy?.();
        return work(this.#open(false));
      } catch (error) {
        if (remedies.length === 0 || !isOutOfRoom(this.#path, error)) throw error;
      }
    }
  }

  #open(exclusive: boolean): Connection {
    if (this.#connection === undefined) {
      this.#connection = open(this.#path, exclusive);
      this.#exclusive = exclusive;
    }
    return this.#connection;
  }

  close(): void {
    const connection = this.#connection;
    if (connection === undefined) return;
    try {
      // libsql closes the file only when it is collected, so what a close would do is done here.
      if (this.#exclusive && !isNearlyFull(dirname(this.#path))) unlock(connection);
      else settleLog(connection);
    } catch {
      // The commits are durable in the write-ahead log.
    }
    connection.close();
    this.#connection = undefined;
    this.#exclusive = false;
  }
}
