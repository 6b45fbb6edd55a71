/** A request that cannot be met, with the HTTP status and the words to tell its sender. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}
