import { FIELD_FORMS } from '../../../findings/names';
import type { Path } from '../../../graph/secret-uses';
import type { Reference } from '../../graph/references';
import { describeRef, type Ref } from '../../kube';
import type { Inventory } from '../inventory';
import { makersIn } from '../makers';
import type { Outline } from '../outline';
import { type Change, hasNewImage, idleDoubt, type Loss, type Removal, withoutHash } from './change';

// Secrets and keys that a change takes from the objects that name them.

/** A Secret as one graph has it. */
interface Supply {
  /** The Secret itself, or the object that makes it. */
  from: Outline;
  /** The keys that are known, each with the object that gives it. */
  keys: Map<string, Outline>;
  mayHaveMoreKeys: boolean;
}

export function supplyOf(graph: Inventory, to: Ref<string>, user: Outline): Supply | undefined {
  const [secret, products] = [graph.find(to, user), graph.productsNamed(to, user)];
  const from = secret ?? products.find(({ merges }) => !merges)?.by;
  if (!from) {
    // A cluster holds the copies themselves, so only a manifest can stand for them.
    const mirror = graph.mirrorOf(to.name);
    return mirror?.manifest && { from: mirror, keys: new Map(), mayHaveMoreKeys: true };
  }
  const keys = new Map(secret?.secret?.keys.map((key) => [key, secret]));
  for (const { by, keys: made = [] } of products) for (const key of made) keys.set(key, by);
  const isFilledLater = secret?.secret?.isOpen || products.some((product) => !product.keys);
  return { from, keys, mayHaveMoreKeys: Boolean(isFilledLater) };
}

/** The Secret that a user named before the change. A generated one had another hash then. */
function earlierTarget({ before }: Change, { to }: Reference, user: Outline): Ref<string> {
  const named = before.find(user.ref)?.references.filter((each) => each.to.kind === 'Secret') ?? [];
  if (named.some((each) => each.to.name === to.name)) return to;
  return named.find((each) => withoutHash(each.to.name) === withoutHash(to.name))?.to ?? to;
}

/** The keys that a user names. Nothing if it takes whichever keys there are. */
function keysNamedBy({ keys, mounts = [] }: Reference): string[] | undefined {
  const mounted = mounts.flatMap(({ key }) => key ?? []);
  return keys ?? (mounted.length > 0 ? mounted : undefined);
}

const takesEveryKey = ({ keys, mounts = [] }: Reference): boolean =>
  !keys && (mounts.length === 0 || mounts.some(({ key }) => !key));

/** A slip in a manifest can make a key of half a value. Such a key has no value, or is not valid. */
function isRealKey(key: string, from: Outline): boolean {
  const data = from.secret ? (from.manifest?.object.data as Record<string, string> | undefined) : undefined;
  return FIELD_FORMS.key.test(key) && data?.[key] !== '';
}

export function secretRemoval({ after }: Change, target: Ref<string>, was: Outline): Removal {
  const now = after.find(was.ref);
  const secret = describeRef(target);
  const byProducer = now
    ? `stops ${describeRef(was.ref)} from making ${secret}`
    : `removes ${describeRef(was.ref)}, which makes ${secret}`;
  return { code: 'secret-removed', target, edit: was.secret ? `removes ${secret}` : byProducer, was, now };
}

function keyRemoval(target: Ref<string>, key: string, was: Outline, now: Outline): Removal {
  const object = now.manifest?.object;
  const path: Path = [object?.spec ? 'spec' : object?.stringData ? 'stringData' : 'data'];
  const edit = `removes the key ${key} from ${describeRef(target)}`;
  return { code: 'secret-key-removed', target, detail: key, edit, was, now, path };
}

function doubtOn({ doubt, use, unsure }: Reference, user: Outline): string | undefined {
  if (unsure) return `${describeRef(user.ref)} may mean a Secret of that name in another namespace.`;
  return doubt ?? (use === 'pull' ? 'Pods start without it if their images need no login.' : idleDoubt(user));
}

export function lostSecrets(change: Change): Loss[] {
  const { before, after } = change;
  let makerOf: ReturnType<typeof makersIn> | undefined;

  /** The change may hand the work to a Job or an operator. */
  function doubtFromMaker({ to }: Reference, user: Outline): string | undefined {
    makerOf ??= makersIn(after);
    const maker = makerOf(to, user);
    const isNew = maker?.clue === 'names-it' && !before.all.some(({ ref }) => describeRef(ref) === maker.who);
    return isNew ? `${maker.who} is new, and may make it.` : undefined;
  }

  function lossesOf(reference: Reference, user: Outline): Loss[] {
    const { to, use, optional, unsure, path, keyPaths } = reference;
    if (to.kind !== 'Secret' || use === 'self' || (optional && !unsure?.isNeeded)) return [];
    const earlier = earlierTarget(change, reference, user);
    const [was, now] = [supplyOf(before, earlier, user), supplyOf(after, to, user)];
    if (!was) return [];
    const target = { ...to, name: earlier.name === to.name ? to.name : withoutHash(to.name) };
    const loss = (removal: Removal, at: Path, doubt = doubtOn(reference, user)): Loss => {
      return { removal, user, path: at, doubt, severity: doubt ? 'warning' : 'error' };
    };
    if (!now) {
      if (supplyOf(after, earlier, user)) return [];
      return [loss(secretRemoval(change, target, was.from), path, doubtFromMaker(reference, user))];
    }
    if (now.mayHaveMoreKeys) return [];
    return [...was.keys].flatMap(([key, from]): Loss | [] => {
      if (now.keys.has(key)) return [];
      const removal = keyRemoval(target, key, from, after.find(from.ref) ?? now.from);
      const at = keysNamedBy(reference)?.indexOf(key) ?? -1;
      if (at >= 0) return loss(removal, keyPaths?.[at] ?? path);
      if (!takesEveryKey(reference) || !isRealKey(key, from)) return [];
      const doubt = `${user.ref.kind} ${user.ref.name} takes every key, so it will start, but without this one.`;
      return { ...loss(removal, path, doubt), severity: hasNewImage(change, user) ? 'note' : 'warning' };
    });
  }
  return after.all.flatMap((user) => user.references.flatMap((reference) => lossesOf(reference, user)));
}
