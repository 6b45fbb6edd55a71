import type { V1LabelSelector } from '@kubernetes/client-node';

/** Whether a label selector matches these labels. In a manifest, a value may be a number and a part may be null. */
export function selects(
  { matchLabels, matchExpressions }: V1LabelSelector,
  labels: Record<string, string> = {},
): boolean {
  return (
    Object.entries(matchLabels ?? {}).every(([key, value]) => labels[key] === String(value)) &&
    (matchExpressions ?? []).every(({ key, operator, values }) => {
      const isMet =
        Object.hasOwn(labels, key) && (!operator.endsWith('In') || (values ?? []).includes(labels[key] ?? ''));
      return isMet === (operator === 'In' || operator === 'Exists');
    })
  );
}
