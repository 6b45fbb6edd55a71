import { FIELD_FORMS } from './names';
import { isSymptom } from './namespaces';
import type { Recognised } from './recognise';
import { scan } from './scanner';
import type { Fact, Origin } from './schema';

// What the forwarder and "fleetmend why" both make of an Event, a status or a log.

/** How much is scanned of a message in an Event or a status. */
export const MAX_MESSAGE = 64 * 1024;
const MESSAGE_FIELD = /^(?:\w*message|\w*error|currentState)$/i;
const MAX_DEPTH = 4;

/** The messages in an object's status. */
export function* messagesIn(value: unknown, depth = 0): Generator<string> {
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return;
  for (const [field, part] of Object.entries(value)) {
    if (typeof part === 'string' && MESSAGE_FIELD.test(field)) yield part;
    else if (field !== 'history') yield* messagesIn(part, depth + 1);
  }
}

/** A symptom is of use only with the pod that shows it, unless it names its Secret. */
export const factsInMessage = (message: string, isAboutPod: boolean): Recognised[] =>
  scan(message.slice(0, MAX_MESSAGE)).filter(({ fact }) => isAboutPod || !isSymptom(fact) || 'name' in fact);

export const isBare403 = (fact: Fact): boolean => fact.kind === 'workload-failing' && fact.sign === 'forbidden';

/** Many clients print a denial's status on one line, and its message on another. Only the message counts then. */
export function withoutRepeated403<T extends { fact: Fact }>(found: T[]): T[] {
  const hasDenial = found.some(({ fact }) => fact.kind === 'rbac-denied' || fact.kind === 'rbac-escalation-denied');
  return hasDenial ? found.filter(({ fact }) => !isBare403(fact)) : found;
}

/** Anyone who can write an Event chooses what it is about, so that is checked like any other text. */
export function originOf(
  source: Origin['source'],
  namespace: string | undefined,
  kind = '',
  name = '',
  apiVersion = '',
): Origin {
  if (!FIELD_FORMS.kind.test(kind) || !FIELD_FORMS.objectName.test(name)) return { source, namespace };
  const [apiGroup = ''] = apiVersion.split('/');
  const isCustom = FIELD_FORMS.apiGroup.test(apiGroup) && apiGroup.includes('.') && !apiGroup.endsWith('.k8s.io');
  return { source, namespace, kind, name, ...(isCustom && { apiGroup }) };
}
