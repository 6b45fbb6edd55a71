import { PULL_TYPE } from '../../findings/names';
import { isFromLog, likelyNamespace } from '../../findings/namespaces';
import { some } from '../../util/text';
import { iso, MINUTE, timeOf } from '../../util/time';
import { joined, naming, type Words } from '../../util/words';
import { adoptionOf } from '../clues/adoption';
import { handToSupplier } from '../clues/causes';
import { dueExpiriesOf } from '../clues/expiry';
import { releaseOf } from '../clues/helm';
import { isNoLongerNeeded } from '../clues/needs';
import { deployerOf } from '../clues/ownership';
import { turnedUpIn } from '../clues/present';
import { type Production, productionOf } from '../clues/producer';
import { podBehind } from '../clues/reports';
import { fill } from '../clues/secret-sources';
import { isBeingCollected } from '../clues/secrets';
import { outermostOf } from '../clues/workload-owner';
import { describeRef, type KubeReader, type Live, type Metadata, may, pathOf, type Ref } from '../kube';
import { injectedSecretIsGone } from '../restarts/outdated';
import { namespacesOfPlan } from '../steps/plan';
import { isOwn } from '../steps/step';
import { offerAccountToken } from './account-token';
import { offerRestore } from './helm-restore';
import { adviceOnMissing } from './missing-secret-advice';
import {
  backupNamesOf,
  collectedCause,
  findOwner,
  sameNameElsewhere,
  stuckRequestCause,
} from './missing-secret-causes';
import { type Fault, fixFor, inspectKeys } from './missing-secret-keys';
import { planSecret } from './missing-secret-plans';
import { describeSource, sourceFor } from './missing-secret-sources';
import { type Evidence, endedAfter, healthy, needOf, type Outcome, REPORT_DELAY, type Repair } from './repair';

const CODES = {
  'secret-missing': 'A Secret does not exist.',
  'injected-secret-gone': "Pods name a Secret that is gone, and their workload's template does not.",
  'secret-key-missing': 'A Secret lacks a key that a workload reads.',
  'owner-ref-invalid': 'A Secret is collected as soon as it is made, because its owner is in another namespace.',
  'producer-failed': 'The ExternalSecret, SealedSecret, Certificate or hook Job that makes a Secret is failing.',
  'producer-pending': 'Whatever should make a Secret has not made it yet.',
};
type Code = keyof typeof CODES;

/** Long enough for a pod's replacement to have reported the same fault. */
const SUCCESSOR_WAIT = 10 * MINUTE;

function producerDiagnosis(
  ref: Ref,
  secret: Live<'Secret'> | undefined,
  production: Production,
  now: number,
): Outcome<Code> {
  const { code, owner, state, advice } = production;
  const [due] = secret ? dueExpiriesOf(secret, now) : [];
  const expiry =
    due && `The ${due.what} under ${due.key} ${due.until <= now ? 'expired' : 'expires'} at ${iso(due.until)}.`;
  const summary = joined(
    `${describeRef(ref)} ${secret ? 'is not being kept up to date' : 'does not exist'}.`,
    state,
    expiry,
  );
  return { verdict: 'diagnosis', code, owner, summary, advice, mayClear: true };
}

/** A Secret has no owner to show while it is missing. The tool that deploys its reader is where it would be added. */
async function deployerOfReader(kube: KubeReader, pod: Metadata): Promise<Words | undefined> {
  const outermost = await outermostOf(kube, pod);
  const deployer = deployerOf(outermost);
  // A Helm release can be read, so it is named only if it holds the Secret.
  if (!deployer || (releaseOf(outermost) && !deployer.object)) return undefined;
  return naming([pod.namespace], deployer.description);
}

/** The kubelet warns of a missing pull Secret even when the pull works. */
const hasItsImages = (pod?: Live<'Pod'>): boolean =>
  ['Running', 'Succeeded'].includes(pod?.status?.phase ?? '') &&
  !pod?.status?.containerStatuses?.some(({ state }) => /Image/.test(state?.waiting?.reason ?? ''));

/** An operator's log often leaves the namespace out. If its complaints stopped when an object of the same name appeared, it meant that one. */
function meantAnother(evidence: Evidence<Fault>[], sameNamed: Metadata[]): Metadata | undefined {
  if (!evidence.every(({ fact, origin }) => isFromLog(origin) && !fact.namespace)) return undefined;
  return sameNamed.find((other) => {
    const created = timeOf(other.creationTimestamp);
    const isJustMade = isOwn(other) && evidence.every(({ lastSeen }) => lastSeen < created + REPORT_DELAY);
    return isJustMade || endedAfter(evidence, created);
  });
}

export const missingSecret: Repair<Fault, Code> = {
  name: 'missing-secret',
  facts: ['secret-missing', 'secret-key-missing', 'owner-ref-invalid', 'producer-failed'],
  codes: CODES,
  addable: ['secret-missing'],
  needs: [needOf('missing-secret', may('create delete', 'secrets'), may('create', 'serviceaccounts', '', 'token'))],

  claim(fact, origin) {
    if (fact.kind === 'owner-ref-invalid') {
      const { source, kind, namespace, name } = origin;
      return ['events', 'scan'].includes(source) && kind === 'Secret' && name
        ? { target: { kind, namespace, name } }
        : undefined;
    }
    if (!fact.name || (fact.kind === 'producer-failed' && !fact.namespace)) return undefined;
    return { target: { kind: 'Secret', namespace: likelyNamespace(fact, origin), name: fact.name } };
  },

  fits: (fact, secret: Live<'Secret'>) => 'key' in fact && !Object.hasOwn(secret.data ?? {}, fact.key),

  async inspect(inspection) {
    const { target, evidence, kube, secretSources, now } = inspection;
    const ref = { ...target, kind: 'Secret' } as const;
    const owners = evidence
      .toSorted((a, b) => b.lastSeen - a.lastSeen)
      .flatMap(({ fact }) => (fact.kind === 'owner-ref-invalid' ? [fact.owner] : []));
    const doomedOwners = owners.length > 0 ? owners.map(({ uid }) => uid) : undefined;
    const secret = await kube.get(ref);
    const isPresent = secret !== undefined && !isBeingCollected(secret, doomedOwners);
    const isOnlyProduced = evidence.every(({ fact }) => fact.kind === 'producer-failed');
    const isWorthAsking = !isPresent || evidence.some(({ fact }) => fact.kind !== 'secret-missing');
    const production = isWorthAsking ? await productionOf(kube, ref, isPresent) : undefined;
    if (production?.failedSupplier) return handToSupplier(inspection, production.failedSupplier);
    if (production) return producerDiagnosis(ref, isPresent ? secret : undefined, production, now);
    if (isOnlyProduced) return healthy('Nothing that makes it is failing.');
    const pods = await Promise.all(evidence.map(({ origin }) => podBehind(kube, origin)));
    const isFromGonePod = ({ origin, lastSeen }: Evidence, at: number): boolean =>
      origin.kind === 'Pod' && !pods[at] && lastSeen < now - SUCCESSOR_WAIT;
    if (evidence.every(isFromGonePod)) return healthy('The pods that wanted it are gone.');
    if (secret && isPresent) return inspectKeys(ref, secret, inspection, pods);
    const injected = await injectedSecretIsGone(kube, ref);
    if (injected) return { verdict: 'diagnosis', code: 'injected-secret-gone', mayClear: true, ...injected };
    if (await isNoLongerNeeded(inspection, { ref })) return healthy('No workload names it any longer.');

    // A client that had asked Kubernetes would have missed the whole Secret.
    if (evidence.every(({ fact, origin }) => fact.kind === 'secret-key-missing' && isFromLog(origin)))
      return healthy(`There is no ${describeRef(ref)}, so the report of its key must be about another store.`);
    const [sameNamed, backups] = await Promise.all([sameNameElsewhere(kube, ref), backupNamesOf(kube, ref)]);
    if (evidence.every(({ fact }, at) => 'usage' in fact && hasItsImages(pods[at])))
      return healthy('The pods that name it pull their images without it.');

    const [collector] = owners;
    const owning = collector && (await findOwner(kube, collector));
    if (secret && owning && owning.namespace === ref.namespace) return inspectKeys(ref, secret, inspection, pods);
    const cause = collector ? collectedCause(collector, owning) : await stuckRequestCause(kube, ref);
    const isPull = evidence.some(({ fact }) => 'usage' in fact && fact.usage);
    const missing = `${describeRef(ref)}${isPull ? ', which pods pull their images with,' : ''} does not exist.`;
    const pod = pods.find(Boolean);
    const deployer = owning && deployerOf(owning);
    // If the Secret is collected each time, its producer has already done all that it can.
    const described = {
      code: collector ? 'owner-ref-invalid' : 'secret-missing',
      summary: joined(missing, cause),
      owner: pod
        ? await deployerOfReader(kube, pod.metadata)
        : deployer && naming([owning.namespace], deployer.description),
      mayClear: !collector,
    } as const;
    const diagnosis = (advice: Words): Outcome<Code> => ({
      verdict: 'diagnosis',
      ...described,
      advice,
      fix: isPull ? fixFor(ref, ['.dockerconfigjson'], PULL_TYPE) : fixFor(ref, []),
    });
    if (backups.length > 0)
      return diagnosis(
        `fleetmend holds a backup of it in ${some(backups)}. Restore it from there, as docs/reference/security.md shows. fleetmend makes no new Secret while that backup exists.`,
      );

    const [source, variables] =
      sourceFor(secretSources, ref, owning && owning.namespace !== ref.namespace ? collector : undefined) ?? [];
    if (!source || !variables) {
      const other = meantAnother(evidence, sameNamed);
      if (other) return turnedUpIn(other);
      const offer = (!collector && (await offerRestore(ref, inspection))) || (await offerAccountToken(ref, inspection));
      if (offer) return { verdict: 'plan', ...described, ...offer, summary: joined(missing, offer.summary) };
      const { standIn, ...found } = await adviceOnMissing(ref, inspection, sameNamed, isPull);
      const explained = {
        ...described,
        owner: found.owner ?? described.owner,
        summary: joined(described.summary, found.summary),
      };
      if (standIn && !cause) return { verdict: 'plan', ...explained, ...standIn };
      return { verdict: 'diagnosis', ...found, ...explained };
    }
    const adoption = await adoptionOf(ref, inspection);
    if ('advice' in adoption) return { verdict: 'diagnosis', ...described, ...adoption };
    const planned = await planSecret(source, { ref, variables, doomedOwners, marks: adoption.marks, kube });
    if ('problem' in planned) return diagnosis(planned.problem);
    const note = source.note && naming(namespacesOfPlan(planned.plan), fill(source.note, variables));
    return {
      verdict: 'plan',
      ...described,
      ...(source.selfSigned &&
        !cause && {
          summary: `${missing} No CertificateSigningRequest is waiting for it, so its producer may be unable to create one.`,
        }),
      plan: planned.plan,
      askBecause: source.action === 'auto' ? undefined : `${describeSource(source, secretSources)} needs approval.`,
      autoBecause: `${describeSource(source, secretSources)} says auto.`,
      risks: [planned.risk, ...(note ? [note] : []), ...adoption.risks],
      fix: fixFor(ref, planned.keys, planned.type),
    };
  },

  explain(fact) {
    if (fact.kind === 'producer-failed') {
      const { producer, name, namespace } = fact;
      return {
        summary: `${producer === 'ExternalSecret' ? 'An' : 'A'} ${producer} cannot make ${name ? `Secret ${pathOf({ namespace, name })}` : 'its Secret'}.`,
        advice: `Put the ${producer} right, or its store, issuer or sealing key, and do not make the Secret by hand. "kubectl describe" gives its conditions.`,
      };
    }
    if (fact.kind === 'owner-ref-invalid') {
      return {
        summary: `An object is owned by ${fact.owner.kind} ${fact.owner.name}, which is not in its namespace.`,
        advice:
          'The garbage collector deletes a namespaced object with such an owner, and never collects a cluster-scoped one. Its producer must not set that owner.',
      };
    }
    if (fact.kind === 'secret-key-missing') {
      const { name, namespace, key } = fact;
      const summary = `${name ? `Secret ${pathOf({ namespace, name })}` : 'A Secret'} lacks the key ${key}.`;
      return { summary, advice: 'Add the key, or point the workload at one that the Secret has.' };
    }
    return {
      summary: `Secret ${pathOf(fact)} does not exist.`,
      advice:
        "If this does not clear by itself, check its name, that it is in the workload's namespace, and whatever should produce it.",
    };
  },
};
