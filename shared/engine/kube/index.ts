import type * as k8s from '@kubernetes/client-node';
import type { Table } from '../../graph/table';
import { fromOutside, joined, type Words } from '../../util/words';
import { Refusal } from '../errors';

interface Objects {
  Secret: k8s.V1Secret;
  ServiceAccount: k8s.V1ServiceAccount;
  Namespace: k8s.V1Namespace;
  Pod: k8s.V1Pod;
  Event: k8s.CoreV1Event;
  ResourceQuota: k8s.V1ResourceQuota;
  Role: k8s.V1Role;
  RoleBinding: k8s.V1RoleBinding;
  ClusterRole: k8s.V1ClusterRole;
  ClusterRoleBinding: k8s.V1ClusterRoleBinding;
  CertificateSigningRequest: k8s.V1CertificateSigningRequest;
  ConfigMap: k8s.V1ConfigMap;
  Service: k8s.V1Service;
  PersistentVolumeClaim: k8s.V1PersistentVolumeClaim;
  Deployment: k8s.V1Deployment;
  StatefulSet: k8s.V1StatefulSet;
  Job: k8s.V1Job;
  ReplicaSet: k8s.V1ReplicaSet;
  DaemonSet: k8s.V1DaemonSet;
  Ingress: k8s.V1Ingress;
  PodDisruptionBudget: k8s.V1PodDisruptionBudget;
  ValidatingWebhookConfiguration: k8s.V1ValidatingWebhookConfiguration;
  MutatingWebhookConfiguration: k8s.V1MutatingWebhookConfiguration;
  Challenge: { spec?: { issuerRef?: { kind?: string } } };
}

export type Kind = keyof Objects;
export type Metadata = k8s.V1ObjectMeta;
/** An object as the API server returns it. */
export type Live<K extends string> = (K extends Kind ? Objects[K] : object) & {
  metadata: Metadata & { name: string; uid: string; resourceVersion: string };
};

export const RBAC_GROUP = 'rbac.authorization.k8s.io';
const RBAC = `${RBAC_GROUP}/v1`;
export const API_VERSIONS: Record<Kind, string> = {
  Secret: 'v1',
  ServiceAccount: 'v1',
  Namespace: 'v1',
  Pod: 'v1',
  Event: 'v1',
  ResourceQuota: 'v1',
  ConfigMap: 'v1',
  Service: 'v1',
  PersistentVolumeClaim: 'v1',
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  Job: 'batch/v1',
  ReplicaSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  Ingress: 'networking.k8s.io/v1',
  PodDisruptionBudget: 'policy/v1',
  ValidatingWebhookConfiguration: 'admissionregistration.k8s.io/v1',
  MutatingWebhookConfiguration: 'admissionregistration.k8s.io/v1',
  Role: RBAC,
  RoleBinding: RBAC,
  ClusterRole: RBAC,
  ClusterRoleBinding: RBAC,
  CertificateSigningRequest: 'certificates.k8s.io/v1',
  Challenge: 'acme.cert-manager.io/v1',
};

/** The kinds of object that a plan may create. */
export const WRITTEN_KINDS = [
  'Secret',
  'ServiceAccount',
  'Role',
  'RoleBinding',
  'ClusterRole',
  'ClusterRoleBinding',
] as const;

/** Holds for every kind above. */
export const resourceOf = (kind: Kind): string => `${kind.toLowerCase()}${kind.endsWith('s') ? 'es' : 's'}`;

export const isKnownKind = (kind: string): kind is Kind => Object.hasOwn(API_VERSIONS, kind);

export interface Ref<K extends string = Kind> {
  kind: K;
  /** Only for a kind that is not listed above, which is then looked up by discovery. */
  apiVersion?: string;
  namespace?: string;
  name: string;
}

export const apiVersionOf = ({ kind, apiVersion }: Pick<Ref<string>, 'kind' | 'apiVersion'>): string =>
  apiVersion ?? API_VERSIONS[kind as Kind];

/** A kind that is listed above, or any other with its version. With `resource`, the cluster is not asked for that. */
export type KindRef<K extends string = string> = K | (Pick<Ref<K>, 'kind' | 'apiVersion'> & { resource?: string });

export const kindIn = (of: KindRef): string => (typeof of === 'string' ? of : of.kind);

/** A kind as a cluster serves it. */
export interface ServedKind {
  kind: string;
  apiVersion: string;
  resource: string;
  isNamespaced: boolean;
}

export const pathOf = ({ namespace, name }: Omit<Ref, 'kind'>): string => (namespace ? `${namespace}/${name}` : name);
export const describeRef = (ref: Ref<string>): string => `${ref.kind} ${pathOf(ref)}`;
export const describeScope = (namespace?: string): string => (namespace ? `in ${namespace}` : 'at cluster scope');
export const secretRef = (namespace: string | undefined, name: string): Ref<'Secret'> => ({
  kind: 'Secret',
  namespace,
  name,
});

export interface Manifest<K extends Kind = Kind> {
  apiVersion: string;
  kind: K;
  metadata: Metadata & { name: string };
  [field: string]: unknown;
}

export const refOf = <K extends Kind>({ kind, metadata }: Manifest<K>): Ref<K> => ({
  kind,
  namespace: metadata.namespace,
  name: metadata.name,
});

/** `marks` are its labels and annotations. */
export function manifestOf<K extends Kind>(ref: Ref<K>, fields: object = {}, marks: Metadata = {}): Manifest<K> {
  const { kind, namespace, name } = ref;
  return { apiVersion: API_VERSIONS[kind], kind, metadata: { ...marks, name, namespace }, ...fields };
}

/** One thing that a user may or may not do. */
export interface Right {
  verb: string;
  apiGroup?: string;
  resource?: string;
  subresource?: string;
  name?: string;
  namespace?: string;
  nonResourceURL?: string;
}

export const resourcePath = ({ resource, subresource }: Right): string =>
  `${resource}${subresource ? `/${subresource}` : ''}`;

/** The rights to use each of some verbs, which are given with spaces. */
export const may = (verbs: string, resource: string, apiGroup = '', subresource?: string): Right[] =>
  verbs.split(' ').map((verb) => ({ verb, apiGroup, resource, subresource }));

export interface ListOptions {
  /** All namespaces if absent. */
  namespace?: string;
  fieldSelector?: string;
  labelSelector?: string;
  /** Lets the API server answer from its cache, which may be a moment behind. No write may depend on such a list. */
  fromCache?: boolean;
}

/** All that a repair may do to a cluster. A kind that the cluster does not serve has no objects. */
export interface KubeReader {
  get<K extends string>(ref: Ref<K>): Promise<Live<K> | undefined>;
  list<K extends string>(kind: KindRef<K>, options?: ListOptions): Promise<Live<K>[]>;
  /** Page by page, for a list that may be too large to hold. */
  stream<K extends string>(kind: KindRef<K>, options?: ListOptions): AsyncIterable<Live<K>>;
  /** Page by page, with no data. */
  listMetadata(kind: KindRef, options?: ListOptions): AsyncIterable<Metadata>;
  /** The kinds in those of some API groups that the cluster serves. A group's preferred version comes first. */
  servedKinds(groups: string[]): Promise<ServedKind[]>;
  /** The graph's table for this cluster, if users have added rows to it. */
  table?: Table;
  /** Set if a list of all namespaces may leave some of them out. */
  isPartial?: true;
  /** Asks about `account` (`namespace/name`), or about the caller. */
  allows(right: Right, account?: string): Promise<boolean>;
  /** The user that a token authenticates as. */
  userOf(token: string, audience?: string): Promise<string | undefined>;
  version(): Promise<string>;
  /** Where reads are shared, this shares what `ask` makes of them. The answer must hold nothing from a Secret. */
  share?<T>(topic: string, ask: () => Promise<T>): Promise<T>;
}

/** A cluster has no id of its own, but kube-system lasts as long as it does. Nothing if that may not be read. */
export async function readClusterUid(kube: KubeReader): Promise<string | undefined> {
  return (await unlessForbidden(kube.get({ kind: 'Namespace', name: 'kube-system' }), undefined))?.metadata?.uid;
}

/** An admission webhook may take 30 seconds, and the API server gives a write up after 34. */
export const WRITE_TIMEOUT_MS = 35_000;

export interface WriteOptions {
  dryRun?: boolean;
  fieldManager?: string;
}

interface DeleteOptions {
  preconditions?: { uid: string; resourceVersion?: string };
  /** With `Orphan`, the objects that it owns are kept. */
  propagationPolicy?: 'Orphan';
}

export type JsonPatch = { op: 'add' | 'remove' | 'replace' | 'test'; path: string; value?: unknown }[];

interface TokenSpec {
  audiences?: string[];
  expirationSeconds: number;
  boundObjectRef?: { apiVersion: string; kind: string; name: string; uid?: string };
}

export interface Kube extends KubeReader {
  create<K extends Kind>(object: Manifest<K>, options?: WriteOptions): Promise<Live<K>>;
  patch(ref: Ref, patch: JsonPatch, options?: WriteOptions): Promise<Metadata>;
  /** Does nothing if the object is gone. */
  delete(ref: Ref, options?: DeleteOptions): Promise<void>;
  /** Evicts only the pod with this UID, and answers 409 if another has its name. It does nothing if the pod is gone. */
  evict(pod: { namespace: string; name: string; uid: string }, options?: WriteOptions): Promise<void>;
  requestToken(account: Ref<'ServiceAccount'>, spec: TokenSpec): Promise<{ token: string; expiresAt: number }>;
}

/** Its message is safe to store: it never quotes an object or a webhook's words. */
export class KubeError extends Error {
  constructor(
    /** The HTTP status, or 0 when there was no answer. */
    readonly status: number,
    message: string,
    /** What said no, where that is known: the caller's rights, the chart's admission policy, any other webhook or policy, or a PodDisruptionBudget. */
    readonly refusedBy?: 'rbac' | 'chart' | 'admission' | 'budget',
    /** How long the server asked to be left alone. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  /** Whether the same request would get the same answer. */
  get isFinal(): boolean {
    return this.status >= 400 && this.status < 500 && ![401, 408, 429].includes(this.status);
  }
}

/** Whether trying again would end the same way. */
export const isFinal = (error: unknown): boolean =>
  error instanceof Refusal || (error instanceof KubeError && error.isFinal);

export const hasStatus = (error: unknown, status: number): error is KubeError =>
  error instanceof KubeError && error.status === status;

/** What to tell people about a read that would fail again: one that is forbidden, or past a limit of size. */
export function whyUnreadable(error: unknown): Words | undefined {
  if (hasStatus(error, 413)) return fromOutside(error.message);
  if (!hasStatus(error, 403)) return undefined;
  return joined(
    fromOutside(error.message),
    'Check the chart value repairer.readNamespaces, and that the chart is up to date.',
  );
}

/** For a look that only adds detail, and that the repairer may have no right to take. */
export async function unlessForbidden<T>(look: Promise<T>, otherwise: T): Promise<T> {
  try {
    return await look;
  } catch (error) {
    if (hasStatus(error, 403)) return otherwise;
    throw error;
  }
}

export { collect } from './held-list';

/** Fails with 409 if the object has changed since it was read. */
export const patchUnchanged = (kube: Kube, ref: Ref, read: Metadata, ...changes: JsonPatch): Promise<Metadata> =>
  kube.patch(ref, [{ op: 'replace', path: '/metadata/resourceVersion', value: read.resourceVersion }, ...changes]);

/** For `catch`. It makes a 409 an error that is not final, so that the caller reads the object again. */
export const retryIfChanged = (ref: Ref, when: string) => (error: unknown) =>
  Promise.reject(hasStatus(error, 409) ? new Error(`${describeRef(ref)} changed ${when}.`) : error);

/** The rights that `account`, or else the caller, does not have. */
export async function deniedAmong(kube: KubeReader, rights: Right[], account?: string): Promise<Right[]> {
  const allowed = await Promise.all(rights.map((right) => kube.allows(right, account)));
  return rights.filter((_, at) => !allowed[at]);
}

/** Whether whoever has `wide` has `narrow` too. */
export function includesRight(wide: Right, narrow: Right): boolean {
  const isSame = (part: keyof Right): boolean => (wide[part] ?? '') === (narrow[part] ?? '');
  return (
    (['verb', 'apiGroup', 'resource', 'subresource', 'nonResourceURL'] as const).every(isSame) &&
    (['name', 'namespace'] as const).every((part) => !wide[part] || isSame(part))
  );
}

export const overlaps = (a: Right, b: Right): boolean => includesRight(a, b) || includesRight(b, a);
