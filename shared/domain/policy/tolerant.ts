import { plain } from '../../util/text';
import { type Policy, policySchema } from './schema';

export interface ReadPolicy {
  policy: Policy;
  /** The top-level keys that could not be read. */
  passedOver: string[];
}

/**
 * A stored policy that a newer version may have written. A key that cannot be read whole is passed over. There is then no
 * telling which writes the policy forbids, so everything is only observed.
 */
export function readTolerantly(stored: object = {}, passedOver: string[] = []): ReadPolicy {
  const { data, error } = policySchema.safeParse(stored);
  if (!error)
    return {
      passedOver,
      policy: passedOver.length > 0 ? { ...data, rules: [{ match: {}, action: 'observe' }] } : data,
    };
  const unread = error.issues.flatMap((issue) => issue.path[0] ?? ('keys' in issue ? issue.keys : []));
  const keys = Object.keys(stored).filter((key) => unread.includes(key));
  if (keys.length === 0) throw error;
  const rest = Object.fromEntries(Object.entries(stored).filter(([key]) => !keys.includes(key)));
  return readTolerantly(rest, [...passedOver, ...keys.map(plain)]);
}
