import { isTypo } from './near-names';

// A reference and an object have nearly the same name. Which of the two is misspelt?

const COMMON_WORDS = `
  access account admin agent analytics api app application auth azure backend backup basic billing bucket cache cert
  certificate client cloud cluster config connection controller credential credentials creds data database db deploy
  deployer docker elastic email encryption endpoint exporter frontend gateway github gitlab google grafana host ingress
  internal kafka key keys license login mail manager mariadb master metrics minio mongo mongodb monitoring mssql mysql
  oauth oidc operator order orders password payment payments port postgres postgresql private prometheus proxy public
  pull queue rabbitmq reader redis region registry role root runner scheduler search secret secrets server service
  session settings signing slack smtp storage stripe token user username vault viewer webhook worker writer`
  .trim()
  .split(/\s+/);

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

/** Whether two names are one letter apart only because two real words are, as mysql and mssql are. A plural is no other word. */
export function differByRealWord(names: [string, string], isUsedElsewhere: (word: string) => boolean): boolean {
  const [first = [], second = []] = names.map(wordsOfName);
  const [one, other] = [first.find((word) => !second.includes(word)), second.find((word) => !first.includes(word))];
  if (!one || !other || !isTypo(one, other) || one === `${other}s` || other === `${one}s`) return false;
  return [one, other].every((word) => COMMON_WORDS.includes(word) || isUsedElsewhere(word));
}

/** Whether the name that exists looks like the misspelt one. To copy it into the references would spread the slip. */
export const isMisspelt = (existing: string, wanted: string, otherNames: string[]): boolean =>
  betterSpelt([existing, wanted], (word) => otherNames.some((name) => wordsOfName(name).includes(word))) === wanted;
