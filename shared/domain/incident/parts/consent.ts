import type { Right } from '../../../engine/kube';
import { DAY, HOUR } from '../../../util/time';
import type { Actor } from '../../access/authorize';
import type { Reason } from '../../timeline/reasons';

/** How long a run may start after the last approval that it needs. */
export const APPROVAL_LIFETIME = HOUR;
/** How long an approval waits for the others that its rule asks for. */
export const PARTIAL_APPROVAL_LIFETIME = DAY;

/** One person's approval of one plan. */
export interface Approval extends Actor {
  planHash: string;
  at: number;
  /** The rights that they left out of that plan. */
  leftOut?: Right[];
}

/** Enough people have approved a plan, and no run has taken that up yet. */
export interface Granted {
  is: 'granted';
  /** The last one comes last. */
  approvals: Approval[];
  planHash: string;
  expiresAt: number;
  /** The rights that any of them left out. */
  leftOut?: Right[];
  rollout?: string;
  /** Set for the member of a group that goes first, and that the rest wait for. */
  isCanary?: boolean;
}

/** A rollout will give the last approval of this plan, when the incident's turn comes. */
export interface Queued {
  is: 'queued';
  /** Those that it has so far. */
  approvals: Approval[];
  rollout: string;
  planHash?: string;
  reason: Reason;
}

/** What people have agreed to. It is one value, so whatever ends it ends all of it. */
export type Consent = { is: 'none' } | { is: 'collecting'; approvals: Approval[] } | Queued | Granted;

export const NO_CONSENT: Consent = { is: 'none' };

export const collecting = (approvals: Approval[]): Consent =>
  approvals.length > 0 ? { is: 'collecting', approvals } : NO_CONSENT;

export const approvalsIn = (consent: Consent): Approval[] => (consent.is === 'none' ? [] : consent.approvals);

export const grantOf = ({ consent }: { consent: Consent }): Granted | undefined =>
  consent.is === 'granted' ? consent : undefined;

interface Planned {
  consent: Consent;
  plan?: { hash: string };
}

/** Its place in a rollout, if that is for the plan that it has now. */
export const queueOf = ({ consent, plan }: Planned): Queued | undefined =>
  consent.is === 'queued' && consent.planHash === plan?.hash ? consent : undefined;

export const lapsesAt = ({ at }: Approval): number => at + PARTIAL_APPROVAL_LIFETIME;

/** The approvals of its plan that wait for others. */
export const partialApprovalsAt = ({ consent, plan }: Planned, now: number): Approval[] =>
  consent.is === 'granted'
    ? []
    : approvalsIn(consent).filter((each) => each.planHash === plan?.hash && lapsesAt(each) > now);

/** With other approvals, which still wait for more. A place in a rollout is kept. */
export const withApprovals = (consent: Consent, approvals: Approval[]): Consent =>
  consent.is === 'queued' ? { ...consent, approvals } : collecting(approvals);

/** Tells one approval from a later one by the same name. */
export const keyOfApproval = ({ by, at }: Approval): string => `${by} ${at}`;

/** Without the approvals that have these keys. Those that are left must be completed again. */
export function withoutVoided(consent: Consent, voided: string[]): Consent {
  const left = approvalsIn(consent).filter((each) => !voided.includes(keyOfApproval(each)));
  return left.length < approvalsIn(consent).length ? withApprovals(consent, left) : consent;
}
