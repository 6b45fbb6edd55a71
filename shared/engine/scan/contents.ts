import { FIELD_FORMS, isPullType, LEGACY_PULL_TYPE, PULL_TYPE, TLS_TYPE } from '../../findings/names';
import { some } from '../../util/text';
import { codeOfExpiry, type Expiry } from '../clues/expiry';
import type { Reference } from '../graph/references';
import { describeRef } from '../kube';
import { correctKey, correctType } from './corrections';
import { type Maker, makersIn } from './makers';
import type { Outline } from './outline';
import { nearKey } from './slips';
import { type Check, find, type Suspicion, suspect, type World } from './world';

// Secrets that are there, but not as their users need them.

type Judge = (reference: Reference, user: Outline, secret: Outline | undefined) => Suspicion[];

export const forEachUse = (world: World, judge: Judge): Suspicion[] =>
  world.checked.all.flatMap((user) =>
    user.references.flatMap((reference) =>
      reference.to.kind === 'Secret' ? judge(reference, user, find(world, reference.to, user)) : [],
    ),
  );

/** The keys that a Secret has or will have. Nothing if that cannot be told. */
function keysOf(world: World, { to, use }: Reference, user: Outline): string[] | undefined {
  const [own, live] = [world.manifests?.find(to, user), world.cluster?.inventory.find(to)?.secret];
  if (use === 'self' && live) return undefined;
  const products = world.manifests?.productsNamed(to, user) ?? [];
  const isOpen = own?.secret?.isOpen || products.some(({ keys }) => !keys);
  if (isOpen || !(find(world, to, user) || products.some(({ merges }) => !merges))) return undefined;
  return [
    ...new Set([own?.secret?.keys, live?.keys, ...products.map(({ keys }) => keys)].flatMap((keys) => keys ?? [])),
  ];
}

/** A slip in a manifest can make a key of half a value. Such a key has no value, or is not valid. */
function describeKeys(keys: string[], secret: Outline | undefined): string {
  const data = (secret?.manifest?.object.data ?? {}) as Record<string, string>;
  const shown = keys.filter((key) => FIELD_FORMS.key.test(key) && data[key] !== '');
  const others = keys.length - shown.length;
  if (keys.length === 0) return 'It has no keys.';
  return `Its keys are: ${[some(shown, 10), others > 0 && `${others} empty or not valid`].filter(Boolean).join(', and ')}.`;
}

/** Why a key that is missing may be no fault. */
function doubtOn(
  { use, doubt }: Reference,
  user: Outline,
  isEmpty: boolean,
  filler: Maker | undefined,
): string | undefined {
  if (use === 'self') return undefined;
  if (doubt) return doubt;
  if (filler) return `${filler.who} may add it when it runs.`;
  if (use === 'tls') return 'Some controllers can do without it.';
  if (isEmpty) return 'The Secret is empty, so it may be filled in later.';
  return user.activity === 'idle' && !user.manifest ? 'Its user runs no pods for now.' : undefined;
}

export const missingKeys: Check = (world) => {
  let makerOf: ReturnType<typeof makersIn> | undefined;
  return forEachUse(world, (reference, user, secret) => {
    const { to, use, keys: wanted = [], keyPaths, optional } = reference;
    const keys =
      optional || user.activity === 'copy' || wanted.length === 0 ? undefined : keysOf(world, reference, user);
    return wanted.flatMap((key, at): Suspicion | [] => {
      if (!keys || keys.includes(key)) return [];
      if (world.manifests) makerOf ??= makersIn(world.manifests);
      const near = use === 'data' ? nearKey(key, keys) : undefined;
      const isEmpty = secret?.manifest !== undefined && keys.length === 0;
      const doubt = doubtOn(reference, user, isEmpty, near ? undefined : makerOf?.(to, user, 'update'));
      const need = use === 'self' ? 'its type demands' : `${user.ref.kind} ${user.ref.name} reads`;
      return {
        ...{ code: 'secret-key-missing', severity: doubt ? 'warning' : 'error', target: to, detail: key },
        ...{ seenIn: user, path: use === 'self' ? ['type'] : (keyPaths?.[at] ?? reference.path), isSettled: true },
        fact: { kind: 'secret-key-missing', namespace: to.namespace, name: to.name, key },
        edits:
          near && !doubt && world.manifests
            ? correctKey(reference, user, { key, held: keys }, world.manifests)
            : undefined,
        because: doubt ?? (near && `${near} is probably the one that was meant.`),
        summary: `${describeRef(to)} lacks the key ${key}, which ${need}. ${describeKeys(keys, secret)}`,
        advice: use === 'self' ? 'Add the key, or change the type.' : undefined,
      };
    });
  });
};

export function typeMismatch(
  secret: Outline,
  wantedType: string,
  seenIn: Outline,
  more: Partial<Suspicion>,
): Suspicion {
  const { namespace, name } = secret.ref;
  return {
    ...{ code: 'secret-type-mismatch', severity: 'error', target: secret.ref, seenIn, path: [] },
    fact: { kind: 'secret-type-mismatch', namespace, name, wantedType },
    summary: `${describeRef(secret.ref)} has the type ${secret.secret?.type ?? 'Opaque'}, but ${seenIn.ref.kind} ${seenIn.ref.name} needs ${wantedType}.`,
    ...(secret.manifest && { isSettled: true, advice: `Give it the type ${wantedType}.` }),
    ...more,
  };
}

export const wrongTypes: Check = (world) => {
  const ofUses = forEachUse(world, ({ to, use, keys, path }, user, found) => {
    const product = world.manifests?.productsNamed(to, user).find(({ type }) => type);
    const secret =
      found ??
      (product && { ...product.by, ref: to, secret: { type: product.type, keys: [], isOpen: false, due: [] } });
    if (!secret || user.activity === 'copy') return [];
    if (use === 'pull' && !isPullType(secret.secret?.type)) {
      const { namespace, name } = to;
      const fact = { kind: 'secret-type-mismatch', namespace, name, wantedType: PULL_TYPE, usage: use } as const;
      const because = 'The kubelet ignores a pull Secret of any other type.';
      const edits =
        correctType(found, PULL_TYPE, world.manifests) ?? correctType(found, LEGACY_PULL_TYPE, world.manifests);
      return [typeMismatch(secret, PULL_TYPE, user, { path, fact, because, edits })];
    }
    const because = 'Some ingress controllers take any type, and others refuse it.';
    // A user that needs no particular keys needs no particular type.
    return use === 'tls' && keys && secret.secret?.type !== TLS_TYPE
      ? [
          typeMismatch(secret, TLS_TYPE, user, {
            path,
            severity: 'warning',
            because,
            edits: correctType(found, TLS_TYPE, world.manifests),
          }),
        ]
      : [];
  });
  const ofProducts = world.checked.all.flatMap((by) =>
    (by.products ?? []).flatMap(({ name, type }) => {
      const secret = type ? find(world, { ...by.ref, kind: 'Secret', name }) : undefined;
      if (!type || !secret || (secret.secret?.type ?? 'Opaque') === type) return [];
      // cert-manager keeps the type that it finds.
      return by.ref.kind === 'Certificate'
        ? []
        : [typeMismatch(secret, type, by, { because: "A Secret's type cannot change." })];
    }),
  );
  return [...ofUses, ...ofProducts];
};

/** Whether one of the other Secrets that an unsure reference may mean has nothing due. */
const mayMeanAnother = (world: World, { to, unsure }: Reference): boolean =>
  unsure?.namespaces.some((namespace) => find(world, { ...to, namespace })?.secret?.due.length === 0) ?? false;

/** A pull Secret may still hold a login for a registry that nothing pulls from any longer. */
const isRead = ({ key, registry, hasValidOthers }: Expiry, { keys }: Reference, user: Outline): boolean =>
  (keys?.includes(key) ?? true) && (!hasValidOthers || (user.registries ?? []).includes(registry ?? ''));

export const expiries: Check = (world) =>
  forEachUse(world, (reference, user, secret) => {
    const { to, use, path, unsure, doubt } = reference;
    if (user.activity === 'idle' || use === 'self' || mayMeanAnother(world, reference)) return [];
    return (secret?.secret?.due ?? [])
      .filter((due) => isRead(due, reference, user))
      .map((due) => ({
        ...{ code: codeOfExpiry(due, world.now), target: secret?.ref ?? to, detail: due.key, seenIn: user, path },
        severity: due.until <= world.now && !unsure && !doubt ? 'error' : 'warning',
        fact: { kind: 'credential-expiring', namespace: secret?.ref.namespace, name: to.name, key: due.key },
      }));
  });

/** Even one whose Secret is still there from before. */
export const failingProducers: Check = ({ checked, manifests }) =>
  (manifests ? [] : checked.all).flatMap((by) =>
    (by.products ?? []).flatMap(({ name, isFailing }): Suspicion | [] => {
      const target = { kind: 'Secret', namespace: by.ref.namespace, name };
      const fact = { kind: 'producer-failed', producer: by.ref.kind, namespace: target.namespace, name } as const;
      const isReported = checked.isUsed(target) && !checked.find(target);
      return isFailing && !isReported ? { ...suspect(by, fact.kind, 'warning'), target, fact } : [];
    }),
  );
