import type { Origin } from '../../findings/schema';
import { type KubeReader, type Live, pathOf, type Ref } from '../kube';
import { type Claim, type Evidence, healthy, type Inspection, quiet } from '../repairs/repair';
import { QUIET_PERIOD } from './present';

// For faults of a workload itself, which the cluster's state can confirm only in part.

export const NO_LONGER_REPORTED = quiet('It has not been reported for 20 minutes.');
export const PODS_ARE_GONE = healthy('The pods that reported it are gone.');

export const isStillReported = (evidence: Evidence[], now: number): boolean =>
  evidence.some(({ lastSeen }) => lastSeen > now - QUIET_PERIOD);

/** All of a workload's pods have one account, which outlasts them. */
export const reportersAccount = ({ namespace, serviceAccount: name }: Origin, variant?: string): Claim | undefined =>
  namespace && name ? { target: { kind: 'ServiceAccount', namespace, name }, variant } : undefined;

export const subjectOfAccount = (account: Omit<Ref, 'kind'>): string =>
  `system:serviceaccount:${pathOf(account).replace('/', ':')}`;

/** The pod that made a report, if a pod did and it is still there. */
export async function podBehind(kube: KubeReader, origin: Origin | undefined): Promise<Live<'Pod'> | undefined> {
  const { kind, namespace, name } = origin ?? {};
  return kind === 'Pod' && name ? kube.get({ kind, namespace, name }) : undefined;
}

/** The pod that last reported the fault, unless it is gone or being deleted. */
export async function reportingPod({ evidence, kube }: Inspection): Promise<Live<'Pod'> | undefined> {
  const pod = await podBehind(kube, evidence.toSorted((a, b) => b.lastSeen - a.lastSeen)[0]?.origin);
  return pod?.metadata.deletionTimestamp ? undefined : pod;
}
