import type { Ref } from '../kube';

/** One object in the chain from what was asked about to the cause. */
export interface Link extends Ref<string> {
  /** How the object above it uses it. */
  via?: string;
  /** How it is doing, in a few words. */
  state?: string;
  /** Set on the object that a cause is about. */
  isBroken?: true;
  children: Link[];
}

/** A fault in a Secret, an account or RBAC. */
export interface FoundCause {
  /** One of the reason codes in the reference. */
  code: string;
  target: Ref<string>;
  summary: string;
  /** False if the caller may not read what would confirm it. It then rests on what was reported. */
  isConfirmed: boolean;
  /** Where it showed. */
  evidence: string[];
  /** The controller or deployment tool that manages the target. */
  owner?: string;
  /** What to do, in order. */
  steps: string[];
  /** The lasting fix as a change to the objects that exist, for reading. */
  diff?: string;
  /** Safe to apply as it stands. Whatever is not a whole object is in comments. */
  yaml?: string;
  /** What to do after that, such as a restart. */
  afterwards: string[];
  risks: string[];
}

export interface WhyAnswer {
  /**
   * `credential` has a cause in `causes`. `failing` is an object that fails, with no such cause found.
   * `unsure` is an object in which nothing wrong was found, although something could not be read.
   */
  verdict: 'healthy' | 'unsure' | 'credential' | 'failing';
  /** The verdict as a sentence. */
  summary: string;
  tree: Link;
  causes: FoundCause[];
  /** What was seen that no cause explains. */
  seen: string[];
  unread: string[];
  /** Set for a question about one right. */
  isAllowed?: boolean;
}
