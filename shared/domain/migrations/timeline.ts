import { naming, type Words } from '../../util/words';
import type { Stored } from '../store/definition';

/** Text from before sentences said which namespaces they name. It is taken to name each of `mentions` that it contains. */
export const withMentions = (text: string, mentions: string[] = []): Words =>
  naming(
    mentions.filter((namespace) => text.includes(namespace)),
    text,
  );

/** Reasons were sentences until they became codes with fields. Two fields were stored under other names. */
export function withCodedReasons({ told, reason, history, ...rest }: Stored): Stored {
  const coded = (text: string): object => ({ code: 'said', words: withMentions(text, rest.mentions) });
  return {
    ...rest,
    notified: told,
    reason: coded(reason),
    history: history.map(({ voice, ...change }: Stored) => ({
      ...change,
      notifyLevel: voice,
      reason: coded(change.reason),
    })),
  };
}
