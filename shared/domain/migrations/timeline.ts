import { fromOutside, naming, textOf, type Words } from '../../util/words';
import type { Stored } from '../store/definition';

/** Text from before sentences said which namespaces they name. It is taken to name each of `mentions` that it contains. */
export const withMentions = (text: string, mentions: string[] = []): Words =>
  naming(
    mentions.filter((namespace) => text.includes(namespace)),
    text,
  );

/** These texts of a patch or a pull request could name any namespace, and nothing recorded which. */
export function withUnknownMentions(part: Stored): Stored {
  const texts = ['neededBecause', 'problem', 'refusal'].filter((field) => part[field]);
  return { ...part, ...Object.fromEntries(texts.map((field) => [field, fromOutside(textOf(part[field]))])) };
}

/** Reasons were sentences until they became codes with fields. Two fields were stored under other names. */
export function withCodedReasons({ told, reason, history, ...rest }: Stored): Stored {
  // These changes repeat the problem of a patch or a pull request.
  const repeatsProblem = ({ action, from, to, voice }: Stored): boolean =>
    action ? action === 'retire' && voice === 'alarm' : rest.pullRequest && from === to && voice === 'reply';
  const unlisted = history.filter(repeatsProblem).map((change: Stored) => change.reason);
  const coded = (text: string): object => ({
    code: 'said',
    words: unlisted.includes(text) ? fromOutside(text) : withMentions(text, rest.mentions),
  });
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
