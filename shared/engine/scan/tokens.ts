import {
  ACCOUNT_ANNOTATION,
  INVALIDATED_LABEL,
  isUsedThoughInvalidated,
  LAST_USED_LABEL,
  TOKEN_TYPE,
  WANTS_TOKEN_ANNOTATION,
} from '../../findings/names';
import { DAY, iso, timeOf } from '../../util/time';
import { describeRef, secretRef } from '../kube';
import type { Outline } from './outline';
import { type Check, find, type Suspicion, suspect, type World } from './world';

const NO_MORE_GENERATED = 24;
const CLEANER_RUNS = 29;
const IDLE_LIMIT = 365 * DAY;
const RECENTLY = 90 * DAY;
const GENERATED_NAME = /^(.+)-token-[bcdfghjklmnpqrstvwxz2456789]{5}$/;
const USE_REQUESTS =
  'Have it use the TokenRequest API, a projected token or "kubectl create token". Until then, ship a token Secret with a fixed name.';

export const listsToken = (world: World, account: Outline): boolean =>
  (account.linked ?? [])
    .slice(0, 1)
    .some((name) => find(world, secretRef(account.ref.namespace, name), account)?.secret?.type === TOKEN_TYPE);

export const noToken = (
  { ref }: Outline,
  seenIn: Outline,
  cause?: 'annotated' | 'invalidated',
  secret?: string,
): Suspicion => ({
  ...suspect(seenIn, 'token-missing', 'error'),
  target: ref,
  fact: { kind: 'token-missing', namespace: ref.namespace, name: ref.name, cause, secret },
});

/** Accounts whose token something is known to want. */
export const missingTokens: Check = (world) => {
  const { checked, cluster, manifests } = world;
  const accounts = checked
    .ofKind('ServiceAccount')
    .filter((each) => manifests || cluster?.knows('Secret', each.ref.namespace));
  return accounts.flatMap((account): Suspicion | Suspicion[] => {
    const { ref, linked = [], metadata } = account;
    if (metadata.annotations?.[WANTS_TOKEN_ANNOTATION] === 'true' && !listsToken(world, account))
      return {
        ...noToken(account, account, 'annotated'),
        ...(manifests && { severity: 'note', isSettled: true, because: 'fleetmend makes one where it runs.' }),
      };
    return linked.flatMap((name, at): Suspicion | [] => {
      const secret = find(world, secretRef(ref.namespace, name), account);
      if (isUsedThoughInvalidated(secret?.metadata.labels)) return noToken(account, account, 'invalidated', name);
      if (secret || !/token/.test(name) || at > 0) return [];
      const because = `It lists the Secret ${name}, which is not there, so a client that reads its first one fails.`;
      const isSettled = manifests !== undefined;
      return { ...noToken(account, account), severity: 'warning', because, path: ['secrets', at], isSettled };
    });
  });
};

function generatedTokenClients({ checked }: World): Suspicion[] {
  return checked.all.flatMap((seenIn): Suspicion[] => {
    if (seenIn.activity === 'copy') return [];
    const stops = 'From 1.24, Kubernetes makes no token Secret for a new account';
    const common = { ...suspect(seenIn, 'token-missing', 'warning'), advice: USE_REQUESTS };
    const byName = seenIn.references.flatMap(({ to, use, path }): Suspicion | [] => {
      const account = use === 'data' && GENERATED_NAME.exec(to.name)?.[1];
      // Before 1.21, every pod was given its own account's in this way.
      const isMountedForIt = seenIn.ref.kind === 'Pod' && !seenIn.manifest && seenIn.references[0]?.to.name === account;
      if (!account || isMountedForIt) return [];
      const summary = `${describeRef(seenIn.ref)} reads the generated token Secret ${to.name}. ${stops}, so once that one is gone, nothing replaces it.`;
      return { ...common, target: { ...to, kind: 'ServiceAccount', name: account }, path, summary };
    });
    const summary = `A script in ${describeRef(seenIn.ref)} takes a token from an account's list of Secrets. ${stops}, so that list is empty.`;
    return seenIn.readsListedToken ? [...byName, { ...common, summary }] : byName;
  });
}

/** The cleaner takes a token that its account lists for a generated one, and spares those that a pod mounts. */
function cleanedTokens(world: World): Suspicion[] {
  const { checked, now } = world;
  return checked.ofKind('Secret').flatMap((secret): Suspicion | [] => {
    const { ref, metadata } = secret;
    const { annotations, labels, creationTimestamp } = metadata;
    const account =
      secret.secret?.type === TOKEN_TYPE
        ? find(world, { ...ref, kind: 'ServiceAccount', name: annotations?.[ACCOUNT_ANNOTATION] ?? '' }, secret)
        : undefined;
    if (!account?.linked?.includes(ref.name) || checked.isUsed(ref) || labels?.[INVALIDATED_LABEL]) return [];
    const lastUsed = Date.parse(labels?.[LAST_USED_LABEL] ?? '');
    const from = iso(Math.max(now, (lastUsed || timeOf(creationTimestamp) || now) + IDLE_LIMIT)).slice(0, 10);
    const use = lastUsed ? `It was last used on ${iso(lastUsed).slice(0, 10)}.` : 'No use of it is on record.';
    return {
      ...suspect(secret, 'token-cleanup', lastUsed > now - RECENTLY ? 'note' : 'warning'),
      summary: `From 1.29, Kubernetes invalidates the token in ${describeRef(ref)} after a year without use, because its account lists it and no pod mounts it.`,
      because: `${use} That could happen from ${from} on.`,
      advice: `If something outside the cluster needs it, take it off the list of the account ${account.ref.name}. Otherwise it can go, once you have checked that it holds nothing else.`,
    };
  });
}

/** What stops working on the way to a minor version. */
export const upgradeTo =
  (to: number): Check =>
  (world) => [
    ...(to >= NO_MORE_GENERATED ? generatedTokenClients(world) : []),
    ...(to >= CLEANER_RUNS ? cleanedTokens(world) : []),
  ];
