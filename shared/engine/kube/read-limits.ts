import { MIB } from '../../util/sizes';

/** The most JSON that is read for one object, or for any answer that is not a list. Every Secret fits. */
export const MAX_OBJECT_SIZE = 4 * MIB;
/** The most memory that the items kept from one list may take. */
export const MAX_HELD_LIST_SIZE = 32 * MIB;
