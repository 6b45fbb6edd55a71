export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The same, ending in a full stop. */
export const sentenceOf = (error: unknown): string => messageOf(error).replace(/\.?$/, '.');
