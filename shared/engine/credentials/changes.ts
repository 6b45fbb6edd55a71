import { gunzipSync, gzipSync } from 'node:zlib';
import * as z from 'zod';
import { MIB } from '../../util/sizes';
import { digest, jsonIn } from '../../util/text';
import { unlessThrows } from '../errors';
import type { ResultOf } from '../protocol/messages';
import { type Credential, credentialSchema } from './credential';
import type { CredentialList } from './list';

// A cluster's credentials are divided into parts, by their names. The back end says which version of each part it has,
// and a scan sends only the parts that differ. A version is a digest of names and dates, and never of a value.

const PARTS = 256;
const MAX_CREDENTIALS = 20_000;
const MAX_LISTED = 5;
const MAX_UNPACKED = 8 * MIB;
const MAX_KINDS = 100;

export type CredentialChanges = NonNullable<ResultOf<'scan'>['credentials']>;

/** For each part, by its number. A part that is empty has the version ''. */
export type Versions = string[];

const boundedSchema = credentialSchema.refine(({ users, staleIn = [], mayBeReadBy = [] }) =>
  [users, staleIn, mayBeReadBy].every(({ length }) => length <= MAX_LISTED),
);
const partSchema = z.object({
  number: z
    .int()
    .min(0)
    .max(PARTS - 1),
  version: z.string().max(20),
  items: z.array(boundedSchema),
});
export type Part = z.infer<typeof partSchema>;

export const noVersions = (): Versions => Array.from({ length: PARTS }, () => '');

/** The version of all the parts together. */
export const versionOfAll = (versions: Versions): string => digest(versions, 12);

export const partNumberOf = ({ kind, namespace, name }: Credential): number =>
  Number.parseInt(digest([kind, namespace, name], 4), 36) % PARTS;

/** Leaves out what the fleet's questions do not need, and what would change from day to day. */
function forFleet(credential: Credential): Credential {
  const { namespace, usage, users, staleIn, mayBeReadBy, lastUsedOn } = credential;
  // A binding may give any text as an account's name.
  const isValid = (ref: object): boolean => credentialSchema.shape.mayBeReadBy.safeParse([ref]).success;
  const nearestFirst = users.toSorted((a, b) => Number(b.namespace === namespace) - Number(a.namespace === namespace));
  const listed = nearestFirst.slice(0, MAX_LISTED).filter(isValid);
  return {
    ...credential,
    users: listed,
    moreUsers: users.length - listed.length || undefined,
    staleIn: staleIn?.slice(0, MAX_LISTED),
    mayBeReadBy: mayBeReadBy?.filter(isValid),
    lastUsedOn: usage === 'used' ? undefined : lastUsedOn,
  };
}

/** Nothing if they take more than `bytes`. */
function packed(parts: Part[], bytes: number): string | undefined {
  const json = JSON.stringify(parts);
  const text = Buffer.byteLength(json) <= MAX_UNPACKED ? gzipSync(json).toString('base64') : undefined;
  return text && text.length <= bytes ? text : undefined;
}

/** The parts that differ from `known`, or as many of them as fit in `bytes`. The next scan sends the rest. */
export function changesSince(
  known: Versions,
  { items, unreadKinds }: CredentialList,
  bytes: number,
): CredentialChanges {
  const sent = items
    .slice(0, MAX_CREDENTIALS)
    .map(forFleet)
    .filter((each) => boundedSchema.safeParse(each).success);
  const parts = noVersions().map((version, number): Part => ({ number, version, items: [] }));
  for (const item of sent) parts[partNumberOf(item)]?.items.push(item);
  for (const part of parts) if (part.items.length > 0) part.version = digest(part.items, 8);

  // The largest come last, so that one which is too large to send holds up no other.
  const changed = parts
    .filter(({ number, version }) => version !== (known[number] ?? ''))
    .sort((a, b) => a.items.length - b.items.length);
  let changes: string | undefined;
  for (let count = changed.length; count > 0 && !changes; count = Math.floor(count * 0.7))
    changes = packed(changed.slice(0, count), bytes);
  return {
    changes,
    version: versionOfAll(parts.map(({ version }) => version)),
    unreadKinds: unreadKinds.slice(0, MAX_KINDS),
    leftOut: items.length - sent.length,
  };
}

/** Nothing if they cannot be read. */
export function partsIn({ changes }: CredentialChanges): Part[] | undefined {
  if (!changes) return [];
  const json = unlessThrows(() => gunzipSync(Buffer.from(changes, 'base64'), { maxOutputLength: MAX_UNPACKED }));
  const parts = z
    .array(partSchema)
    .max(PARTS)
    .safeParse(jsonIn(String(json))).data;
  const isInPlace = ({ number, items }: Part): boolean => items.every((item) => partNumberOf(item) === number);
  return parts?.every(isInPlace) && parts.flatMap(({ items }) => items).length <= MAX_CREDENTIALS ? parts : undefined;
}
