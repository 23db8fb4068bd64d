import { pathToFileURL } from 'node:url';
import Database from 'libsql';

type Value = string | number | null;

/**
 * Selects columns as the bytes of one JSON array, for `rows`. libsql aborts the process on text that is not UTF-8,
 * which one flipped bit on disk can cause, so stored text never crosses over as text.
 */
export function row(columns: string): string {
  return `CAST(json_array(${columns}) AS BLOB)`;
}

/** One connection, which prepares each statement once. */
export class Connection {
  readonly path: string;
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement<[Value[]]>>();
  #pageBytes: number | undefined;

  constructor(path: string, { readOnly = false } = {}) {
    this.path = path;
    this.#database = new Database(readOnly ? `${pathToFileURL(path).href}?mode=ro` : path);
  }

  exec(sql: string): void {
    this.#database.exec(sql);
  }

  /** Returns the number of rows changed. */
  run(sql: string, values: Value[] = []): number {
    return this.#prepared(sql).run(values).changes;
  }

  /** The statement selects one `row(…)`. */
  rows<Row>(sql: string, values: Value[] = []): Row[] {
    const rows = this.#prepared(sql).pluck().all(values) as ArrayBuffer[];
    return rows.map((bytes) => JSON.parse(Buffer.from(bytes).toString()));
  }

  /** A number from the file's header. To select it from its pragma's table takes several times as long. */
  pragma(name: 'user_version' | 'freelist_count' | 'page_size'): number {
    return (this.#prepared(`PRAGMA ${name}`).get([]) as Record<typeof name, number>)[name];
  }

  /** The size of a page cannot change while the file has a write-ahead log. */
  get pageBytes(): number {
    this.#pageBytes ??= this.pragma('page_size');
    return this.#pageBytes;
  }

  /** Takes the write lock first, so that what `work` reads still holds at the commit. */
  transaction<T>(work: () => T): T {
    this.exec('BEGIN IMMEDIATE');
    try {
      const result = work();
      this.exec('COMMIT');
      return result;
    } catch (error) {
      // SQLite has rolled back by itself after some errors, such as a full disk.
      if (this.#database.inTransaction) this.exec('ROLLBACK');
      throw error;
    }
  }

  close(): void {
    // libsql keeps the file open for as long as a statement is reachable.
    this.#statements.clear();
    this.#database.close();
  }

  #prepared(sql: string): Database.Statement<[Value[]]> {
    const known = this.#statements.get(sql);
    if (known) return known;
    const statement = this.#database.prepare<[Value[]]>(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
