import { inMiB } from '../../util/sizes';
import { some } from '../../util/text';
import { KubeError, pathOf } from './index';
import { MAX_OBJECT_SIZE } from './read-limits';

/** An object that was passed over. It has no name if even its metadata could not be read. */
export interface PassedOver {
  namespace?: string;
  name?: string;
}

export function describeTooLarge(what: string, items: PassedOver[]): string {
  const names = items.map(({ namespace, name }) => (name ? pathOf({ namespace, name }) : 'one with no readable name'));
  return `These ${what} are larger than ${inMiB(MAX_OBJECT_SIZE)}, which is the limit for one object, and were not read: ${some(names, 3)}.`;
}

/** Ends a list that has given all its items but these. */
export class ItemsTooLarge extends KubeError {
  constructor(
    kind: string,
    readonly items: PassedOver[],
  ) {
    super(413, describeTooLarge(`${kind} objects`, items));
  }
}
