/** A step cannot go on, and trying again will not help. Any other error in a run is retried. */
export class Refusal extends Error {}

/** A run was cut off while a Secret is, or may be, deleted. It is retried like any error, and people are told at once. */
export class SecretAbsent extends Error {}

/** A run must not make its next write, because it was cancelled or its consent has to be looked at again. */
export class Interrupted extends Error {
  /** When to take it up again, if not at once. */
  constructor(readonly until?: number) {
    super();
  }
}

/** Another worker holds the record now. */
export class LeaseLost extends Error {}

/** For parsing what a cluster holds. The error is dropped, because a parser's message can quote a Secret's value. */
export function unlessThrows<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
