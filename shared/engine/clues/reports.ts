import type { Origin } from '../../findings/schema';
import { type KubeReader, type Live, pathOf, type Ref } from '../kube';
import { type Claim, type Evidence, healthy, type Inspection, quiet } from '../repairs/repair';
import { QUIET_PERIOD } from './present';

// For faults of a workload itself, which live state can bear out only in part.

export const NO_LONGER_REPORTED = quiet('It has not been reported for 20 minutes.');
export const PODS_ARE_GONE = healthy('The pods that reported it are gone.');

export const isStillReported = (evidence: Evidence[], now: number): boolean =>
  evidence.some(({ lastSeen }) => lastSeen > now - QUIET_PERIOD);

/** All of a workload's pods have one account, which outlasts them. */
export const reportersAccount = ({ namespace, serviceAccount: name }: Origin, variant?: string): Claim | undefined =>
  namespace && name ? { target: { kind: 'ServiceAccount', namespace, name }, variant } : undefined;

export const subjectOfAccount = (account: Omit<Ref, 'kind'>): string =>
  `system:serviceaccount:${pathOf(account).replace('/', ':')}`;

export const podsOf = (kube: KubeReader, { namespace, name }: Omit<Ref, 'kind'>): Promise<Live<'Pod'>[]> =>
  kube.list('Pod', { namespace, fieldSelector: `spec.serviceAccountName=${name}` });

/** The pod that last reported the fault, if it is still there. */
export async function reportingPod({ evidence, kube }: Inspection): Promise<Live<'Pod'> | undefined> {
  const { kind, namespace, name } = evidence.toSorted((a, b) => b.lastSeen - a.lastSeen)[0]?.origin ?? {};
  const pod = kind === 'Pod' && name ? await kube.get({ kind, namespace, name }) : undefined;
  return pod?.metadata.deletionTimestamp ? undefined : pod;
}
