/** Fields of an answer that are put into words each time, so that a later release may word them differently. */
const WORDED = ['summary', 'advice', 'description', 'note', 'yaml', 'owner', 'recheckProblem', 'problem', 'warnings'];
/** Lists of such words, with one entry for each step of a repair. */
const WORDED_STEPS = ['inPlace', 'noLongerInPlace'];

/**
 * Keeps the facts of an API answer, and of its wording only that it is there. Stored text, such as the reason for a
 * state or an entry of the audit trail, is a fact. Compare the results with `toMatchObject`, which allows new fields.
 * A later release may also offer new actions, so only those in `knownActions` are kept.
 */
export function factsOf(answer, knownActions) {
  function fact(field, value) {
    if (value === undefined) return undefined;
    const isWordedRight = field === 'reason' && 'denied' in this;
    if (WORDED.includes(field) || isWordedRight || field === 'risks') return value.length > 0 ? '(words)' : undefined;
    if (WORDED_STEPS.includes(field)) return value.length;
    return field === 'actions' ? value.filter((action) => knownActions.includes(action)) : value;
  }
  return JSON.parse(JSON.stringify(answer, fact));
}

/** Every text and number in a record, whatever field holds it. */
export function valuesIn(record) {
  if (typeof record === 'string' || typeof record === 'number') return [record];
  return Object.values(record ?? {}).flatMap(valuesIn);
}
