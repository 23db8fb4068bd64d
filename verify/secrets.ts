import { findRun, readRecord } from '../controller/log/history.js';
import type { Store } from '../stores/store.js';

// Every secret in a scenario has one of two forms, so a search for those needs no list of the values.

export const namedSecret = (name: string): string => `value-of-${name}`;
/** The fake providers' one-time secrets have this form too. */
export const secretOf = (id: string): string => `secret-of-${id}`;

/** Looks for a scenario's secrets in all that is stored: every stream's events, the records and the kept output. */
export class SecretSearch {
  readonly #store: Store;
  readonly #pattern: RegExp | undefined;
  #cursor: string | null = null;

  /** `names` are the request's secrets, and `resources` those that have a secret of their own. */
  constructor(store: Store, names: readonly string[], resources: readonly string[]) {
    this.#store = store;
    const forms = [...names.map(namedSecret), ...resources.map((resource) => secretOf(`${resource}-\\d+`))];
    this.#pattern = forms.length > 0 ? new RegExp(forms.join('|')) : undefined;
  }

  /** Says where a secret is, among the runs that have new events since the last search. */
  async find(): Promise<string | undefined> {
    const pattern = this.#pattern;
    if (pattern === undefined) return undefined;
    const changed = new Set<string>();
    for (let more = true; more; ) {
      const { entries, cursor } = await this.#store.scan(this.#cursor, 1000);
      this.#cursor = cursor;
      more = entries.length > 0;
      for (const { stream, seq, body } of entries) {
        const [found] = pattern.exec(body) ?? [];
        if (found) return `event ${seq} of ${stream} holds ${found}`;
        if (!stream.startsWith('$')) changed.add(stream);
      }
    }
    for (const runId of changed) {
      const output = Buffer.from((await this.#store.blobs.getOutput(runId)) ?? []).toString();
      const record = await readRecord(this.#store, await findRun(this.#store, runId));
      const texts = { 'kept output': output, record: JSON.stringify(record) };
      for (const [where, text] of Object.entries(texts)) {
        const [found] = pattern.exec(text) ?? [];
        if (found) return `the ${where} of ${runId} holds ${found}`;
      }
    }
    return undefined;
  }
}
