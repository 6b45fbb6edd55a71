import { textOf, type Words } from '../util/words';

/** A request that cannot be met, with the HTTP status and the words to tell its sender. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly words: Words,
  ) {
    super(textOf(words));
  }
}
