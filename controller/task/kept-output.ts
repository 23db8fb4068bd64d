/** What stands for output that was left out. */
export function gapNote(bytes: number): Buffer {
  return Buffer.from(`\n[closeout: ${bytes} bytes of output were not kept]\n`);
}

/** A task's output within a cap: the first half of the cap from its head, and the rest from its tail. */
export class KeptOutput {
  readonly #head: Uint8Array[] = [];
  #tail: Uint8Array[] = [];
  #headRoom: number;
  readonly #tailCap: number;
  #tailBytes = 0;
  #dropped = 0;

  constructor(maxBytes: number) {
    this.#headRoom = Math.floor(maxBytes / 2);
    this.#tailCap = maxBytes - this.#headRoom;
  }

  add(bytes: Uint8Array): void {
    const forHead = Math.min(this.#headRoom, bytes.length);
    if (forHead > 0) this.#head.push(bytes.subarray(0, forHead));
    this.#headRoom -= forHead;
    if (forHead === bytes.length) return;
    this.#tail.push(bytes.subarray(forHead));
    this.#tailBytes += bytes.length - forHead;
    // Trimming only at twice the cap keeps the work in step with the output.
    if (this.#tailBytes > 2 * this.#tailCap) this.#trim();
  }

  #trim(): void {
    let whole = 0;
    for (const piece of this.#tail) {
      const cut = Math.min(piece.length, this.#tailBytes - this.#tailCap);
      if (cut <= 0) break;
      this.#tailBytes -= cut;
      this.#dropped += cut;
      if (cut < piece.length) this.#tail[whole] = piece.subarray(cut);
      else whole++;
    }
    this.#tail = this.#tail.slice(whole);
  }

  bytes(): Uint8Array {
    this.#trim();
    const gap = this.#dropped > 0 ? [gapNote(this.#dropped)] : [];
    return Buffer.concat([...this.#head, ...gap, ...this.#tail]);
  }
}
