import type { V1Container } from '@kubernetes/client-node';
import { ACCOUNT_ANNOTATION, FIELD_FORMS, registryOf, TOKEN_TYPE, WANTS_TOKEN_ANNOTATION } from '../../findings/names';
import type { ValueFlaw } from '../../findings/value-flaws';
import { failureOf, type Producer } from '../../graph/producers';
import { type Product as Declared, productsOf } from '../../graph/products';
import type { Row } from '../../graph/row';
import type { Path } from '../../graph/secret-uses';
import { customGroupOf, rowOf, type Table } from '../../graph/table';
import { digest } from '../../util/text';
import { isBuiltIn } from '../clues/bindings';
import { dueExpiriesOf, type Expiry } from '../clues/expiry';
import { RELEASE_NAME_ANNOTATION } from '../clues/helm';
import { hostNamesOf } from '../clues/key-pairs';
import { shapesOf } from '../clues/value-shapes';
import {
  type AnyObject,
  allReferencesOf,
  as,
  isFields,
  isToCredential,
  podSpecsIn,
  type Reference,
} from '../graph/references';
import { type Activity, activityOf } from '../graph/workloads';
import type { Live, Metadata, Ref } from '../kube';
import { type Details, detailsOf } from './changes/details';

export const IGNORE_ANNOTATION = 'fleetmend.io/ignore';
export const ROTATED_ANNOTATION = 'auth.openshift.io/certificate-not-after';
export const KEEP_ANNOTATION = 'helm.sh/resource-policy';
/** No other is kept, because an annotation can hold a Secret's values. */
const KEPT_ANNOTATIONS = [
  IGNORE_ANNOTATION,
  KEEP_ANNOTATION,
  RELEASE_NAME_ANNOTATION,
  ACCOUNT_ANNOTATION,
  WANTS_TOKEN_ANNOTATION,
  ROTATED_ANNOTATION,
];
const KEPT_LABELS = /^(?:kubernetes\.io\/legacy-token-|nats_cluster$)/;
const FILLED_BY_TOOL =
  /^(?:reflector|replicator|kubed|secretgen|secret-generator|mittwald|service\.(?:alpha|beta)\.openshift|[\w.]*cert-manager)\b/;
const READS_GENERATED_TOKEN = /\.secrets\[(?:0|\*)?\]|index \.secrets 0/;

export interface Location {
  file: string;
  line: number;
}

/** An object as a file has it. It is not `placed` if its namespace is only assumed. */
export interface Manifested {
  object: AnyObject;
  isPlaced: boolean;
  /** Whether "helm template" wrote it. */
  isFromChart?: boolean;
  locate(path: Path): Location;
}

export interface Product extends Declared {
  isFailing?: boolean;
}

/** What a scan keeps of an object. Without `manifest`, it holds no value from a Secret. */
export interface Outline {
  ref: Ref<string>;
  /** For a custom kind. */
  apiGroup?: string;
  metadata: Pick<Metadata, 'uid' | 'labels' | 'annotations' | 'ownerReferences' | 'creationTimestamp'>;
  activity: Activity;
  references: Reference[];
  /** Those that its volumes name. */
  providerClasses?: Reference<string>[];
  /** Those that its pods' images come from. */
  registries?: string[];
  manifest?: Manifested;
  secret?: {
    type?: string;
    keys: string[];
    /** Set if a tool or the control plane adds keys. */
    isOpen: boolean;
    due: Expiry[];
    /** What is odd about its values, by key. */
    shapes?: Record<string, ValueFlaw[]>;
    /** Those that its certificate is for. */
    hostNames?: string[];
    /** Of its data, if it is immutable. */
    digest?: string;
  };
  /** The Secrets that an account lists. */
  linked?: string[];
  products?: Product[];
  /** Set if a script of its own takes a token from an account's list. */
  readsListedToken?: boolean;
  /** The whole of an object that is rare, and of which the checks read more. */
  whole?: AnyObject;
  /** Kept only for a cluster that manifests are compared with. */
  details?: Details;
}

const KEPT_WHOLE = /WebhookConfiguration$|^(?:CallHomeConfig|CertificateSigningRequest|Event|ReferenceGrant)$/;

function productsIn(object: AnyObject, row: Row | undefined): Product[] | undefined {
  if (!row?.produces) return undefined;
  const isFailing = row.reportsOnProduct && failureOf(object as Producer) !== undefined;
  return productsOf(object, row).map((product) => ({ ...product, isFailing: isFailing && !product.merges }));
}

function shapesIn(secret: Live<'Secret'>): Record<string, ValueFlaw[]> | undefined {
  // Nearly every value is not base64, and only a client's complaint makes that a flaw.
  const odd = Object.keys(secret.data ?? {})
    .map((key) => [key, shapesOf(secret, key).filter((flaw) => flaw !== 'not-base64')] as const)
    .filter(([key, { length }]) => length > 0 && FIELD_FORMS.key.test(key));
  return odd.length > 0 ? Object.fromEntries(odd) : undefined;
}

function secretIn(object: AnyObject, now: number, isUsed: boolean): Outline['secret'] {
  const secret = as('Secret', object);
  const { type, data = {} } = secret;
  const { annotations = {} } = secret.metadata;
  const isOpen = type === TOKEN_TYPE || Object.keys(annotations).some((key) => FILLED_BY_TOOL.test(key));
  const due = isUsed ? dueExpiriesOf(secret, now) : [];
  return {
    type,
    keys: Object.keys(data),
    isOpen,
    due,
    ...(isUsed && { shapes: shapesIn(secret), hostNames: hostNamesOf(secret) }),
    digest: secret.immutable ? digest(data, 20) : undefined,
  };
}

const containersOf = (object: AnyObject): V1Container[] =>
  podSpecsIn(object.spec).flatMap(
    ({ spec }) => [spec.initContainers, spec.containers].flat().filter((each) => isFields(each)) as V1Container[],
  );

/** What a workload's containers are told to run, and a ConfigMap's files. */
export function scriptsOf(object: AnyObject): string[] {
  if (object.kind === 'ConfigMap')
    return isFields(object.data) ? Object.values(object.data).filter((file) => typeof file === 'string') : [];
  return containersOf(object).flatMap(({ command, args }) =>
    [command, args].flat().filter((word) => typeof word === 'string'),
  );
}

function kept(all: Record<string, string> = {}, isKept: (key: string) => boolean): Record<string, string> | undefined {
  const entries = Object.entries(all).filter(([key]) => isKept(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

interface OutlineOptions {
  table: Table;
  now: number;
  /** Dates and shapes are read only from a Secret that is used, because that is slow. */
  isUsed?: boolean;
  isCompared?: boolean;
}

export function outlineOf(object: AnyObject, { table, now, isUsed = true, isCompared }: OutlineOptions): Outline {
  const { kind, metadata } = object;
  const { namespace, name, uid, ownerReferences, creationTimestamp } = metadata;
  const activity = activityOf(object);
  const isPlatforms =
    kind.endsWith('Binding') &&
    (isBuiltIn(metadata) || /^(?:eks|aks|gke)[:-]/.test(name) || metadata.labels?.['addonmanager.kubernetes.io/mode']);
  const labels = kept(metadata.labels, (key) => KEPT_LABELS.test(key));
  const annotations = kept(metadata.annotations, (key) => KEPT_ANNOTATIONS.includes(key));
  const references = activity === 'ended' || isPlatforms ? [] : allReferencesOf(object, table);
  const outline: Outline = {
    ref: { kind, namespace, name },
    apiGroup: customGroupOf(object.apiVersion),
    metadata: { uid, labels, annotations, ownerReferences, creationTimestamp },
    activity,
    references: references.filter(isToCredential),
  };
  if (isCompared) outline.details = detailsOf(object);
  const classes = references.filter(({ to }) => to.kind === 'SecretProviderClass');
  if (classes.length > 0) outline.providerClasses = classes;
  if (references.some(({ use }) => use === 'pull'))
    outline.registries = [...new Set(containersOf(object).map(({ image }) => registryOf(String(image))))];
  if (kind === 'Secret') outline.secret = secretIn(object, now, isUsed);
  else if (kind === 'ServiceAccount')
    outline.linked = as(kind, object).secrets?.flatMap(({ name }) => name ?? []) ?? [];
  else if (KEPT_WHOLE.test(kind)) outline.whole = object;
  else if (kind !== 'CustomResourceDefinition') {
    outline.products = productsIn(object, rowOf(object, table));
    outline.readsListedToken = scriptsOf(object).some((script) => READS_GENERATED_TOKEN.test(script));
  }
  return outline;
}
