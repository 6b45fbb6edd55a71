import { some } from '../../../util/text';
import { describeRef } from '../../kube';
import { type Inventory, keyOf } from '../inventory';
import { IGNORE_ANNOTATION, type Location, type Outline } from '../outline';
import type { Problem } from '../scan';
import { mostSevereFirst } from '../world';
import { lostAccounts, lostThroughApi } from './accounts';
import { type Change, type Loss, type Removal, SEEN_LATER_AS } from './change';
import { lostRightsOfHolders } from './rights';
import { lostSecrets } from './secrets';

const MAX_USERS = 20;
const MAX_OWNERS = 5;

const ADVICE: Record<Removal['code'], string> = {
  'secret-removed': 'Keep the Secret, or change its users first.',
  'secret-key-removed': 'Keep the key, or first change what uses it.',
  'serviceaccount-removed': 'Keep the account, or change its users first.',
  'binding-removed': 'Keep the binding, unless these rights are no longer needed.',
  'right-removed': 'Keep these rights, unless they are no longer needed.',
};

function isSilenced({ removal: { code, now }, user }: Loss): boolean {
  const codes = [user, now].flatMap((each) => each?.metadata.annotations?.[IGNORE_ANNOTATION]?.split(/[\s,]+/) ?? []);
  return codes.some((each) => [code, ...SEEN_LATER_AS[code].slice(0, 1), '*', 'true'].includes(each));
}

/** Its controller, that one's controller, and so on. */
function ownersOf(graph: Inventory, outline: Outline, depth = 0): Outline[] {
  const named = outline.metadata.ownerReferences?.find(({ controller }) => controller);
  const owner = named && depth < MAX_OWNERS && graph.find({ ...named, namespace: outline.ref.namespace });
  return owner ? [owner, ...ownersOf(graph, owner, depth + 1)] : [];
}

/** A Deployment stands for its ReplicaSet and its pods. They are named only if they use what it does not. */
function withoutCopies(graph: Inventory, losses: Loss[]): Loss[] {
  const users = new Set(losses.map(({ user }) => user));
  return losses.filter(({ user }) => !user || !ownersOf(graph, user).some((owner) => users.has(owner)));
}

const unique = (items: (string | undefined)[]): string[] => [...new Set(items.filter((each) => each !== undefined))];

function problemOf(losses: [Loss, ...Loss[]], fallback: Location | undefined): Problem {
  const [{ removal, severity, doubt }] = losses;
  const { code, target, edit, was, now, path = [] } = removal;
  const uses = new Map(losses.toReversed().flatMap(({ user, path }) => (user ? [[user, path]] : [])));
  const users = [...new Set(losses.flatMap(({ user }) => user ?? []))];
  const seenIn = users
    .slice(0, MAX_USERS)
    .map((user) => ({ ...user.ref, location: user.manifest?.locate(uses.get(user) ?? []) }));
  const holders = unique(losses.map(({ holder }) => holder));
  const rights = unique(losses.flatMap((loss) => loss.rights));
  const [edited, old] = [now?.manifest?.locate(path), was.manifest?.locate(['metadata', 'name'])];
  const names = unique(users.map(({ ref, manifest }) => describeRef(ref) + (manifest ? '' : ' (in the cluster)')));
  const sentences = [
    `The change ${edit}${old && !now ? `, which was at ${old.file}:${old.line}` : ''}.`,
    rights.length > 0 && `${some(holders, 3)} can no longer: ${some(rights, 6, '; ')}.`,
    names.length > 0 && `${rights.length > 0 ? 'That affects' : 'It is still used by'} ${some(names, 5)}.`,
  ];
  return {
    ...{ code, severity, target, detail: removal.detail ?? (some(rights, 6, '; ') || undefined) },
    summary: sentences.filter(Boolean).join(' '),
    advice: [doubt, ADVICE[code]].filter(Boolean).join(' '),
    // A line that the change has deleted cannot be shown in a review, so its user's line comes first.
    location: edited ?? seenIn.find(({ location }) => location)?.location ?? old ?? fallback,
    seenIn,
  };
}

export interface Removals {
  problems: Problem[];
  /** By annotations. */
  silenced: number;
}

interface CompareOptions {
  /** The place of a removal that no manifest shows. */
  fallback?: Location;
  /** Whether to report what an object of the first graph no longer gives. By default all count. */
  isOwn?(was: Outline): boolean;
}

/** What a change takes away from something that uses it. */
export function compare(change: Change, { fallback, isOwn = () => true }: CompareOptions = {}): Removals {
  const losses = [lostSecrets, lostThroughApi, lostAccounts, lostRightsOfHolders].flatMap((find) => find(change));
  const byRemoval = new Map<string, Loss[]>();
  for (const loss of mostSevereFirst(losses.filter(({ removal }) => isOwn(removal.was)))) {
    const { code, target, detail } = loss.removal;
    const key = `${code} ${keyOf(target)} ${detail}`;
    if (!byRemoval.has(key)) byRemoval.set(key, []);
    byRemoval.get(key)?.push(loss);
  }
  const problems = [...byRemoval.values()].flatMap((all) => {
    const [first, ...others] = withoutCopies(change.after, all).filter((loss) => !isSilenced(loss));
    return first ? problemOf([first, ...others], fallback) : [];
  });
  return { problems, silenced: byRemoval.size - problems.length };
}
