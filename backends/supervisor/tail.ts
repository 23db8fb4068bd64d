const MAX_BYTES = 2 ** 20;

/** The last 1 MiB of a stream. */
export class Tail {
  #parts: Buffer[] = [];
  #heldBytes = 0;
  #totalBytes = 0;

  get isTruncated(): boolean {
    return this.#totalBytes > MAX_BYTES;
  }

  push(bytes: Uint8Array): void {
    this.#parts.push(Buffer.from(bytes));
    this.#heldBytes += bytes.length;
    this.#totalBytes += bytes.length;
    if (this.#heldBytes < 2 * MAX_BYTES) return;
    this.#parts = [this.#last()];
    this.#heldBytes = MAX_BYTES;
  }

  text(): string {
    const text = this.#last().toString();
    // The cut may fall inside a character.
    return this.isTruncated ? text.replace(/^\uFFFD{1,3}/, '') : text;
  }

  #last(): Buffer {
    return Buffer.concat(this.#parts).subarray(-MAX_BYTES);
  }
}
