import type { Fact } from '../../findings/schema';
import type { Path } from '../../graph/secret-uses';
import type { Edit } from '../edits/edit';
import type { Metadata, Ref } from '../kube';
import type { Inventory } from './inventory';
import type { Outline } from './outline';

export const SEVERITIES = ['error', 'warning', 'note'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** From one scheduled scan. The most severe come first. */
export const MAX_FINDINGS = 400;

export const isAtLeast = (severity: Severity, least: Severity): boolean =>
  SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(least);

/** Those of one severity keep their order. */
export const mostSevereFirst = <T extends { severity: Severity }>(items: T[]): T[] =>
  SEVERITIES.flatMap((severity) => items.filter((each) => each.severity === severity));

/** What was read of a cluster. */
export interface Snapshot {
  inventory: Inventory;
  /** Whether all objects of the kind were read there, so that one which was not found is missing. */
  knows(kind: string, namespace?: string): boolean;
  /** Whole sentences. */
  unread: string[];
  /** The kinds that those sentences are about. */
  unreadKinds: string[];
  /** Those of `unread` that are about kinds which may be listed in some namespaces, so that the limit was someone's choice. */
  outOfScope: string[];
  /** The owner with a UID, among the kinds that own anything which was read. */
  ownerWith(uid: string): Pick<Metadata, 'namespace'> | undefined;
}

/** What the checks look at. With manifests, those are what is checked, and the cluster only answers what they leave open. */
export interface World {
  manifests?: Inventory;
  cluster?: Snapshot;
  checked: Inventory;
  now: number;
}

/** The object in the manifests, or else in the cluster. What a deploy would delete is for `changes/` to find. */
export const find = ({ manifests, cluster }: World, ref: Ref<string>, user?: Outline): Outline | undefined =>
  manifests?.find(ref, user) ?? cluster?.inventory.find(ref);

/** Whether an object that was not found is absent: the cluster was asked, or the manifests create its namespace. */
export function isSurelyAbsent({ manifests, cluster }: World, kind: string, namespace = ''): boolean {
  const isNew = !/^(?:default|kube-.*)$/.test(namespace) && manifests?.find({ kind: 'Namespace', name: namespace });
  return Boolean(cluster?.knows(kind, namespace) || isNew);
}

export const inventoriesOf = ({ manifests, cluster }: World): Inventory[] =>
  [manifests, cluster?.inventory].filter((each) => each !== undefined);

/** What a check has seen. */
export interface Suspicion {
  code: string;
  severity: Severity;
  target: Ref<string>;
  /** Tells apart problems of one target, as a key does. */
  detail?: string;
  /** The object that shows it, and where. */
  seenIn: Outline;
  path: Path;
  /** What a client would report. Its repair describes it, and a back end can make an incident of it. */
  fact?: Fact;
  /** Set if the check itself has shown all that there is to see. Otherwise the repair inspects it, and has the last word. */
  isSettled?: boolean;
  /** Set if it is no more than a question until the repair has answered. */
  isQuestion?: boolean;
  /** These take the place of the repair's. */
  summary?: string;
  advice?: string;
  /** What corrects it in the manifests, if the check is sure. */
  edits?: Edit[];
  /** Why it has this severity. */
  because?: string;
}

/** What every check starts from. Unless the check says otherwise, the whole object that shows a fault is its target. */
export function suspect(seenIn: Outline, code: string, severity: Severity): Suspicion {
  return { code, severity, target: seenIn.ref, seenIn, path: [] };
}

export type Check = (world: World) => Suspicion[];
