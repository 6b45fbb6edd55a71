import type { Edit } from '../../engine/edits/edit';
import { type FieldChange, fieldChangesOf } from '../../engine/edits/field-changes';
import type { AnyObject } from '../../engine/graph/references';
import type { Ref } from '../../engine/kube';
import { isBuiltInRole } from '../../engine/patches/safe-edits';
import { whyNever } from '../../engine/repairs/rbac/dangers';
import { type BoundRules, rightsIn, rulesAllow } from '../../engine/repairs/rbac/rules';
import { isFields } from '../../graph/paths';
import { Doubt } from './doubt';
import type { Layout } from './layout';
import { type Need, needsOf } from './needs';
import { lineOf, listAt, type Written } from './repository';

/** One cluster's wish for one edit. */
export interface Search {
  layout: Layout;
  edit: Edit;
  cluster: string;
  /** What the incident is about. */
  target: Ref<string>;
  mayEdit(path: string): boolean;
}

/** One use of an edited file. */
export interface Use {
  /** What the incident's target is called there. */
  target: Ref<string>;
  /** The Helm release through which the edit gets there. */
  release?: string;
  /** Set if the repository shows that what the edited reference names is there. */
  isShownRight?: boolean;
}

/** A cluster that an edit reaches. */
export interface Reached extends Use {
  cluster: string;
  /** False if nothing in the repository tells whether the file is applied to it. */
  isSure: boolean;
}

/** Another overlay or release that belongs to no known cluster. No report can come from it. */
export interface UnknownPlace extends Use {
  path: string;
}

export interface Reach {
  clusters: Reached[];
  unknownPlaces: UnknownPlace[];
  /** The overlays, folders and releases that use the file. */
  users: string[];
}

export const NO_REACH: Reach = { clusters: [], unknownPlaces: [], users: [] };

/** Where an edit is made. It has no changes if the file has the edit already. */
export interface Site {
  path: string;
  piece: number;
  isTemplate?: boolean;
  changes: FieldChange[];
  /** Set if what it appends are a role's rules. */
  isOfRules: boolean;
  /** What every user of the file must have once a reference is changed. Unset if the file's chart makes that itself. */
  need?: Need;
  reach: Reach;
}

export function siteAt({ edit }: Search, written: Written<unknown>, changes: FieldChange[], reach: Reach): Site {
  const { path, piece, at } = written;
  if (piece === undefined) throw new Doubt('patched', [path]);
  const moved = changes.map((change) => ({ ...change, path: [...at, ...change.path] }));
  return { path, piece, changes: moved, isOfRules: edit.change === 'add-rules', need: needsOf(edit)?.after, reach };
}

/** The only one of some places. */
export function theOnly<T extends Written<unknown>>(places: T[], ifNone: Doubt): T {
  if (places.length > 1) throw new Doubt('two-places', places.map(lineOf));
  if (!places[0]) throw ifNone;
  return places[0];
}

/** The fields that an edit is about in an object. `isMade` is set if they have the edit already. Nothing if it lacks them. */
export function fieldsFor(edit: Edit, written: AnyObject): { changes: FieldChange[]; isMade: boolean } | undefined {
  // An object with no namespace would refer to nothing.
  const object = { ...written, metadata: { namespace: edit.object.namespace, ...written.metadata } };
  const changes = fieldChangesOf(edit, object);
  if (changes.length > 0) return { changes, isMade: false };
  if (!('from' in edit && edit.from)) return { changes, isMade: true };
  const undoing = fieldChangesOf({ ...edit, from: edit.to, to: edit.from } as Edit, object);
  return undoing.length > 0 ? { changes: undoing, isMade: true } : undefined;
}

const isList = (value: unknown): boolean => Array.isArray(value) && value.every((each) => typeof each === 'string');

/** The items of a list that are well-formed rules. */
export const rulesAmong = (list: unknown[]): BoundRules['rules'] =>
  list.filter((each) => isFields(each) && 'verbs' in each && Object.values(each).every(isList)) as BoundRules['rules'];

/** Whether some rules give all that others do. */
export const giveAll = (rules: unknown[], others: unknown[]): boolean =>
  rightsIn({ rules: rulesAmong(others) }).every((right) => rulesAllow([{ rules: rulesAmong(rules) }], right));

/** A cluster says what a corrected binding would give. The repository may know better. */
export function checkBoundRole({ edit }: Search, binding: Written, name: string, roles: Written[]): void {
  const isTooStrong = ({ value }: Written): boolean => {
    const rules = rulesAmong(listAt(value, 'rules')).map(({ resourceNames, ...rule }) => rule);
    return rightsIn({ namespace: edit.object.namespace, rules }).some(whyNever);
  };
  const strong = isBuiltInRole(name) ? binding : roles.find(isTooStrong);
  if (strong) throw new Doubt('strong-role', [strong.path]);
}
