/** One sample is three letters out of every four, so a word of six letters holds a whole sample wherever it starts. */
const STRIDE = 4;
const SHORTEST_SAMPLED = 6;
/** Samples are tried four at a time, which saves branches. */
const STEP = 4 * STRIDE;

const bytes = Buffer.alloc(1024 * STEP);
const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** A 16-bit hash of three bytes. The factor ends in a zero byte, which drops the fourth. */
const hashAt = (source: DataView, at: number): number => Math.imul(source.getInt32(at, true), 0x3779b100) >>> 16;

function nextHit(source: DataView, known: Uint8Array, from: number, end: number): number {
  let at = from;
  for (; at < end; at += STEP) {
    const hits =
      (known[hashAt(source, at)] as number) |
      (known[hashAt(source, at + STRIDE)] as number) |
      (known[hashAt(source, at + 2 * STRIDE)] as number) |
      (known[hashAt(source, at + 3 * STRIDE)] as number);
    if (hits) break;
  }
  return at;
}

/** Finds many words in one pass, by sampling the text. A word too short to be sampled costs a pass of its own. */
export class WordSearch {
  readonly #short: string[] = [];
  readonly #known = new Uint8Array(2 ** 16);
  readonly #candidates = new Map<number, { word: string; offset: number }[]>();

  constructor(words: string[]) {
    for (const word of words) this.add(word);
  }

  add(word: string): void {
    if (word.length < SHORTEST_SAMPLED) {
      this.#short.push(word);
      return;
    }
    bytes.write(word, 'latin1');
    for (let offset = 0; offset < STRIDE; offset++) {
      const hash = hashAt(view, offset);
      this.#known[hash] = 1;
      this.#candidates.set(hash, [...(this.#candidates.get(hash) ?? []), { word, offset }]);
    }
  }

  /** Where each occurrence starts, in no order. */
  placesIn(text: string): number[] {
    const places: number[] = [];
    for (const word of this.#short) {
      for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) places.push(at);
    }
    for (let base = 0; base < text.length; base += bytes.length) {
      // Latin-1 keeps one byte for each character, so positions agree. Every hit is then checked in the text itself.
      const end = bytes.write(text.slice(base, base + bytes.length), 'latin1');
      for (let at = nextHit(view, this.#known, 0, end); at < end; at = nextHit(view, this.#known, at + STEP, end)) {
        for (let sample = at; sample < at + STEP; sample += STRIDE)
          this.#confirm(text, base + sample, hashAt(view, sample), places);
      }
    }
    return places;
  }

  #confirm(text: string, at: number, hash: number, places: number[]): void {
    if (!this.#known[hash]) return;
    for (const { word, offset } of this.#candidates.get(hash) ?? []) {
      const start = at - offset;
      if (start >= 0 && text.startsWith(word, start)) places.push(start);
    }
  }
}
