import type { Path } from '../../../graph/secret-uses';
import { canonical } from '../../../util/text';
import type { Ref } from '../../kube';
import type { Inventory } from '../inventory';
import type { Outline } from '../outline';
import type { Severity } from '../world';
import { type Details, detailsOf } from './details';

export const REMOVAL_CODES = {
  'secret-removed': 'A change removes a Secret that is still used.',
  'secret-key-removed': 'A change removes a key of a Secret that is still read.',
  'serviceaccount-removed': 'A change removes an account that is still used.',
  'binding-removed': 'A change removes a binding, and an account that is in use loses rights.',
  'right-removed': 'A change to a role, a binding or a workload takes rights from an account that is in use.',
};

/** The codes under which the scan's checks see the same fault, once it has happened. */
export const SEEN_LATER_AS: Record<Removal['code'], string[]> = {
  'secret-removed': ['secret-missing'],
  'secret-key-removed': ['secret-key-missing'],
  'serviceaccount-removed': ['serviceaccount-missing', 'binding-subject-missing'],
  'binding-removed': [],
  'right-removed': ['binding-role-missing', 'binding-subject-missing'],
};

/** Two graphs. They are two revisions of a repository, or a cluster as it is and as a deploy would leave it. */
export interface Change {
  before: Inventory;
  after: Inventory;
  /** Whether the graphs hold every object of a kind. Those of a repository never do. */
  knows?(kind: string, namespace?: string): boolean;
}

/** What was taken away, and by which edit. */
export interface Removal {
  code: keyof typeof REMOVAL_CODES;
  target: Ref<string>;
  /** The key, for a key. */
  detail?: string;
  /** Reads well after "The change". */
  edit: string;
  /** The object that gave it. */
  was: Outline;
  /** The same object after the change, if it is still there, and the part of it that has changed. */
  now?: Outline;
  path?: Path;
}

/** What one user loses by a removal. */
export interface Loss {
  removal: Removal;
  /** Absent for rights whose users cannot be seen. */
  user?: Outline;
  /** Where the user names what it loses. */
  path: Path;
  severity: Severity;
  /** Why it is no error. */
  doubt?: string;
  /** For rights: who has them, and what they are. */
  holder?: string;
  rights?: string[];
}

/** Kustomize ends a generated Secret's name with a hash, so each edit gives it a new name. A render has the word "hash" there. */
export const withoutHash = (name: string): string => name.replace(/-(?:[245-9bcdfghkmt]{10}|hash)$/, '');

/** A cluster's outlines come with their details. A manifest's are worked out when they are first needed. */
export function detailsIn(outline: Outline): Details {
  outline.details ??= outline.manifest ? detailsOf(outline.manifest.object) : {};
  return outline.details;
}

/** A new version of a program may need less than the old one did. */
export function hasNewImage({ before }: Change, user: Outline): boolean {
  const earlier = before.find(user.ref);
  return earlier !== undefined && canonical(detailsIn(earlier).images) !== canonical(detailsIn(user).images);
}

export const idleDoubt = ({ activity, ref }: Outline): string | undefined =>
  activity === 'idle' ? `${ref.kind} ${ref.name} runs no pods for now.` : undefined;
