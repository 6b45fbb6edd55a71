export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The same, ending in a full stop. */
export const sentenceOf = (error: unknown): string => messageOf(error).replace(/\.?$/, '.');

/** An error with several lines to print. Any other error is printed as one line, whatever its message holds. */
export class MultilineError extends Error {
  constructor(readonly lines: string[]) {
    super(lines.join('\n'));
  }
}

export const linesOfError = (error: unknown): string[] =>
  error instanceof MultilineError ? error.lines : [messageOf(error)];

/** What a command was asked about does not exist. */
export class NotFound extends Error {}
