// A reference and an object have nearly the same name. Which of the two is misspelt?

const COMMON_WORDS = [
  ...['access', 'account', 'admin', 'agent', 'auth', 'backend', 'backup', 'cache', 'cert', 'client', 'config'],
  ...['controller', 'credentials', 'creds', 'database', 'frontend', 'host', 'login', 'manager', 'metrics', 'operator'],
  ...['password', 'port', 'postgres', 'pull', 'reader', 'redis', 'registry', 'role', 'runner', 'secret', 'secrets'],
  ...['server', 'service', 'token', 'user', 'username', 'viewer', 'webhook', 'worker', 'writer'],
];

export const wordsOfName = (name: string): string[] => name.toLowerCase().split(/[^a-z0-9]+/);

/**
 * Which name is spelt as other names are. `isUsedElsewhere` says whether a third name has a word.
 * Nothing if both are, or neither is.
 */
export function betterSpelt(names: [string, string], isUsedElsewhere: (word: string) => boolean): string | undefined {
  const isKnown = (word: string): boolean => COMMON_WORDS.includes(word) || isUsedElsewhere(word);
  const isShared = (word: string): boolean => names.every((name) => wordsOfName(name).includes(word));
  const wellSpelt = names.filter((name) => wordsOfName(name).every((word) => isShared(word) || isKnown(word)));
  // A name that only lacks a prefix or a suffix is not spelt any better for that.
  const [first, second] = names.map((name) => wordsOfName(name).length);
  return wellSpelt.length === 1 && first === second ? wellSpelt[0] : undefined;
}

/** Whether the name that exists looks like the misspelt one. To copy it into the references would spread the slip. */
export const isMisspelt = (existing: string, wanted: string, otherNames: string[]): boolean =>
  betterSpelt([existing, wanted], (word) => otherNames.some((name) => wordsOfName(name).includes(word))) === wanted;
