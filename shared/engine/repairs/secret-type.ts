import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isPullType, LEGACY_PULL_TYPE, PULL_TYPE, TLS_TYPE, TOKEN_TYPE } from '../../findings/names';
import { likelyNamespace } from '../../findings/namespaces';
import type { FactOf } from '../../findings/schema';
import { plain, some } from '../../util/text';
import { HOUR } from '../../util/time';
import { jwtClaims } from '../clues/expiry';
import { isFromOwner, type Owner, ownerOf } from '../clues/ownership';
import { isFromDeployer } from '../clues/same-name';
import { decodedValue, secretHeadroom, typeOf } from '../clues/secrets';
import { validEdits } from '../edits/edit';
import { isGenerated, originOf } from '../edits/origin';
import { unlessThrows } from '../errors';
import { describeRef, type Live, may, pathOf, type Ref } from '../kube';
import { dependentsOf } from '../steps/dependents';
import { isHeld } from '../steps/kinds/retype/hold';
import { makePlan } from '../steps/plan';
import { type Diagnosis, type Evidence, type Fix, healthy, needOf, type Repair } from './repair';

type Secret = Live<'Secret'>;
type Mismatch = FactOf<'secret-type-mismatch'>;

const CREDENTIAL_TYPES = [TOKEN_TYPE, 'bootstrap.kubernetes.io/token'];
/** Two for the backup, and one for the copy: a quota frees the deleted Secret's slot only later. */
const SLOTS_NEEDED = 3;

const succeeds = (test: () => unknown): boolean => Boolean(unlessThrows(test));
const has = (secret: Secret, key: string): boolean => secret.data?.[key] !== undefined;
const holdsJson = (secret: Secret, key: string): boolean =>
  succeeds(() => decodedValue(secret, key).trim().startsWith('{') && JSON.parse(decodedValue(secret, key)));

/** What the API server demands of each type. */
const REQUIREMENTS: Partial<Record<string, [met: (secret: Secret) => boolean, what: string]>> = {
  [TLS_TYPE]: [(secret) => has(secret, 'tls.crt') && has(secret, 'tls.key'), 'the keys tls.crt and tls.key'],
  [PULL_TYPE]: [(secret) => holdsJson(secret, '.dockerconfigjson'), 'JSON under the key .dockerconfigjson'],
  [LEGACY_PULL_TYPE]: [(secret) => holdsJson(secret, '.dockercfg'), 'JSON under the key .dockercfg'],
  'kubernetes.io/basic-auth': [
    (secret) => has(secret, 'username') || has(secret, 'password'),
    'the key username or password',
  ],
  'kubernetes.io/ssh-auth': [(secret) => decodedValue(secret, 'ssh-privatekey') !== '', 'the key ssh-privatekey'],
};

/** Stricter than the API server, which takes any bytes as a certificate. */
function parsesAs(secret: Secret, type: string): boolean {
  return succeeds(() => {
    if (type === PULL_TYPE) return typeof JSON.parse(decodedValue(secret, '.dockerconfigjson')).auths === 'object';
    return new X509Certificate(decodedValue(secret, 'tls.crt')).checkPrivateKey(
      createPrivateKey(decodedValue(secret, 'tls.key')),
    );
  });
}

const holdsTokenBoundToItself = (secret: Secret): boolean =>
  Object.keys(secret.data ?? {}).some(
    (key) => jwtClaims(decodedValue(secret, key))['kubernetes.io']?.secret?.uid === secret.metadata.uid,
  );

function whyNever(secret: Secret, to: string): string | undefined {
  if (CREDENTIAL_TYPES.includes(typeOf(secret)) || CREDENTIAL_TYPES.includes(to)) {
    return 'A Secret is never turned into, or out of, a ServiceAccount or bootstrap token. Give the new one another name.';
  }
  const [met, what] = REQUIREMENTS[to] ?? [];
  if (met && !met(secret))
    return `The type ${to} needs ${what}, which this Secret lacks. Add that to it, and fleetmend can change its type.`;
  if (holdsTokenBoundToItself(secret))
    return 'It holds a token that is bound to this very Secret, and replacing it would revoke the token. Put a new token in a new Secret of the right type.';
  if (isHeld(secret.metadata))
    return 'An earlier replacement of it was cut off, and fleetmend has no record of that run. "Restoring a Secret from its backup" in docs/reference/security.md says how to finish it.';
  const finalizers = secret.metadata.finalizers?.map(plain) ?? [];
  if (finalizers.length > 0)
    return `Its finalizers (${some(finalizers)}) would hold up the replacement. Ask their controller to release it.`;
  return undefined;
}

/** `silentOwner` writes the Secret, and has not itself asked for the new type. */
function whyAsk(secret: Secret, to: string, silentOwner: Owner | undefined): string | undefined {
  if (typeOf(secret) !== 'Opaque' || (to !== TLS_TYPE && to !== PULL_TYPE)) {
    return 'Only a change from Opaque to TLS or dockerconfigjson is made unasked.';
  }
  if (!parsesAs(secret, to)) return `Its data does not parse as ${to}.`;
  if (secret.immutable) return 'It is marked immutable, which is often meant.';
  return silentOwner && `It belongs to the ${silentOwner.description}, which has not asked for this type.`;
}

function wantedType({ usage, wantedType }: Mismatch, secret: Secret): string {
  if (usage !== 'pull') return wantedType ?? typeOf(secret);
  if (isPullType(secret.type)) return typeOf(secret);
  return has(secret, '.dockercfg') && !has(secret, '.dockerconfigjson') ? LEGACY_PULL_TYPE : PULL_TYPE;
}

const isOwnersWish = ({ metadata }: Secret, { fact, origin }: Evidence<Mismatch>): boolean =>
  fact.usage !== 'pull' && isFromOwner(metadata, origin);

/** Where well-known controllers take a Secret's type from. */
const TYPE_IN_SPEC: Partial<Record<string, (type: string) => object>> = {
  SealedSecret: (type) => ({ template: { type } }),
  ExternalSecret: (type) => ({ target: { template: { type } } }),
};

function fixFor({ name, namespace }: Omit<Ref, 'kind'>, type: string, owner?: Owner): Fix {
  const { apiVersion, kind = '', name: ownersName } = owner?.object ?? {};
  const spec = TYPE_IN_SPEC[kind]?.(type);
  if (owner && spec) {
    return {
      note: `Add this to the ${owner.description}, which writes the Secret.`,
      manifests: [{ apiVersion, kind, metadata: { name: ownersName, namespace }, spec }],
    };
  }
  return {
    note: `Set the type ${owner ? `in the ${owner.description}` : 'wherever the Secret is first made'}, beside its data. This cannot be applied over the old Secret.`,
    manifests: [{ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type }],
  };
}

const CODE = 'secret-type-mismatch';

export const secretType: Repair<Mismatch, typeof CODE> = {
  name: 'secret-type',
  facts: ['secret-type-mismatch'],
  codes: { [CODE]: 'A Secret has another type than its client needs.' },
  needs: [needOf('secret-type', may('create delete patch', 'secrets'))],

  // With no wanted type, nothing could confirm it.
  claim: (fact, origin) =>
    fact.wantedType
      ? { target: { kind: 'Secret', namespace: likelyNamespace(fact, origin), name: fact.name } }
      : undefined,

  fits: (fact, secret) => wantedType(fact, secret) !== typeOf(secret),

  async inspect({ target, evidence, kube }) {
    const ref = { ...target, kind: 'Secret' } as const;
    const secret = await kube.get(ref);
    if (!secret) return healthy(`There is no ${describeRef(ref)}.`);
    const from = typeOf(secret);
    const newest = Math.max(...evidence.map(({ lastSeen }) => lastSeen));
    const wishes = evidence
      .filter(({ lastSeen }) => lastSeen > newest - HOUR)
      .map(({ fact }) => wantedType(fact, secret));
    const wanted = [...new Set(wishes)].sort();
    const to = wanted.find((type) => type !== from);
    if (!to) return healthy(`It has the type ${from}.`);

    const owner = ownerOf(secret.metadata);
    const silentOwner = evidence.some((each) => isOwnersWish(secret, each)) ? undefined : owner;
    const isPull = evidence.some(({ fact }) => fact.usage === 'pull');
    const summary = `${describeRef(ref)} has the type ${plain(from)}, but ${isPull ? 'the kubelet' : 'its client'} needs ${to}.`;
    const never = whyNever(secret, to);
    // If the Secret's own deployer asks for the type, then its source has that type already.
    const isSourceWrong = owner === silentOwner && !evidence.some(isFromDeployer) && !isGenerated(secret.metadata);
    const isSure = isSourceWrong && !never && wanted.length === 1 && to !== 'Opaque';
    const edits = isSure
      ? validEdits([{ change: 'secret-type', ...(await originOf(kube, ref, secret.metadata)), from, to }])
      : undefined;
    const diagnosis = {
      verdict: 'diagnosis',
      code: CODE,
      summary,
      owner: owner?.description,
      fix: { ...fixFor(ref, to, silentOwner), ...(edits && { edits }) },
    } as const;
    const advising = (advice: string): Diagnosis<typeof CODE> => ({ ...diagnosis, advice });
    if (wanted.length > 1)
      return advising(`Its writers disagree: they want ${some(wanted)}. Make them agree, or give each its own Secret.`);
    if (to === 'Opaque' && REQUIREMENTS[from]) {
      return {
        ...diagnosis,
        summary: `${describeRef(ref)} has the type ${from}, and a client that writes it as Opaque is refused.`,
        advice: `The client is probably wrong: one that gives no type asks for Opaque, and whatever reads this Secret as ${from} would stop working. Make the client write the type ${from}.`,
        fix: { ...fixFor(ref, from), note: 'Set this type in whatever writes the Secret, beside its data.' },
      };
    }
    if (never) return advising(never);
    const plan = makePlan(
      [{ op: 'retypeSecret', ref, uid: secret.metadata.uid, from, to }],
      [{ test: 'acceptsType', ref, type: to }],
    );
    const dependents = await dependentsOf(kube, secret.metadata);
    if (dependents.length > 0)
      return advising(
        `It owns ${some(dependents)}, which would lose their owner if it were replaced. To replace it by hand, save a copy first, and delete it with --cascade=orphan so that they are kept.`,
      );
    const headroom = await secretHeadroom(kube, ref.namespace);
    if (headroom < SLOTS_NEEDED)
      return advising(
        `A safe replacement needs room for ${SLOTS_NEEDED} more Secrets, and the namespace's quota leaves ${Math.max(0, headroom)}. Raise the quota.`,
      );
    return {
      ...diagnosis,
      verdict: 'plan',
      plan,
      askBecause: whyAsk(secret, to, silentOwner),
      autoBecause: `A change from Opaque is automatic by default when ${owner ? 'the owner asks for it' : 'the Secret has no owner'}.`,
      risks: [
        'The Secret is absent between two back-to-back calls, and gets a new UID.',
        'If it owns an object of a kind that fleetmend does not search, that object is kept, and no longer has it as its owner.',
        silentOwner &&
          `Unless the ${silentOwner.description} gives the type ${to} too, its next write is refused, and the Secret is no longer updated.`,
        REQUIREMENTS[from] &&
          `The client may be the one that is wrong: whatever reads this Secret as ${from} will stop working.`,
      ].filter((risk) => risk !== undefined),
    };
  },

  explain: (fact) => ({
    summary: `Secret ${pathOf(fact)} is not of the type ${fact.wantedType ? `${fact.wantedType} ` : ''}that its client needs.`,
    advice:
      "A Secret's type cannot change. Check that the client is right, save a copy of the Secret, delete it with --cascade=orphan so that what it owns is kept, and create it again with the same data, labels, annotations and owners.",
    fix: fact.wantedType ? fixFor(fact, fact.wantedType) : undefined,
  }),
};
