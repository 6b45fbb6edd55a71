import type { V1OwnerReference } from '@kubernetes/client-node';
import { FIELD_FORMS } from '../../findings/names';
import type { Origin } from '../../findings/schema';
import { MINUTE, timeOf } from '../../util/time';
import type { Metadata } from '../kube';
import { MANAGED_BY } from '../steps/step';
import { releaseOf } from './helm';

/** The labels of tools that prune, overwrite or delete what they take for their own. */
const TOOL_LABEL =
  /^(?:[\w.-]+\.)?(?:argoproj\.io|fluxcd\.io|helm\.sh|k14s\.io|applyset\.kubernetes\.io|cattle\.io|gke\.io|fleetmend\.io|external-secrets\.io|cert-manager\.io|bitnami\.com|hashicorp\.com|kyverno\.io|hnc\.x-k8s\.io|secrets-store\.csi\.k8s\.io|appscode\.com|coreos\.com)\//;
/** How any other tool says that an object is its own. */
const OWNERSHIP_LABEL =
  /(?:^|[./-])(?:instance|managed|managed-by|created-by|owner|owned-by|heritage|origin|inherited-from)(?:$|\.)/;
/** Field managers that will write again. Any other may be a script that ran once. */
const RECURRING_MANAGER =
  /controller|operator|manager|agent|sync|reflector|replicator|secrets|terraform|hashicorp|pulumi|openapi-generator|helm|kyverno|kopf|ansible|crossplane/i;
/** Tools that keep a copy in step with its original. */
const MIRROR_ANNOTATION =
  /^(reflector|replicator|kubed|secretgen)\b[\w.-]*\/(?:reflects|replicate-from|replicated-from-version|origin|export)$/;
/** Many programs have these names, so only an exact match tells who is speaking. */
const COMMON_NAME = /^(?:controller|manager|controller-manager|operator|agent|main|app|default|secrets)$/;
const BY_HAND = /^(?:kubectl|oc|k9s)\b/;

/** Whatever writes an object, and will write it again. */
export interface Owner {
  /** Reads well after "the". */
  description: string;
  /** The Kubernetes object that stands for the owner, if there is one. */
  object?: Pick<V1OwnerReference, 'kind' | 'name'> & { apiVersion?: string };
}

/** Labels and annotations are free text, so only what has the form of a name is repeated. */
const named = (what: string, name = ''): string => (FIELD_FORMS.objectName.test(name) ? `${what} ${name}` : what);

const standingFor = (tool: string, kind: string, name: string | undefined): Owner | undefined =>
  name ? { description: named(tool, name), object: { kind, name } } : undefined;

const marked = (mark: unknown, description: string, name?: string): Owner | undefined =>
  mark ? { description: named(description, name) } : undefined;

/** The deployment tool that has left its mark on an object, outermost first. */
export function deployerOf(metadata: Metadata): Owner | undefined {
  const { labels = {}, annotations = {}, managedFields = [] } = metadata;
  const instance = labels['app.kubernetes.io/instance'];
  const application =
    annotations['argocd.argoproj.io/tracking-id']?.split(':')[0] ?? labels['argocd.argoproj.io/instance'];
  const isFromArgo = managedFields.some(({ manager }) => manager?.startsWith('argocd-'));
  const release = releaseOf(metadata)?.name;
  const tool = labels[MANAGED_BY];
  return (
    standingFor('Flux HelmRelease', 'HelmRelease', labels['helm.toolkit.fluxcd.io/name']) ??
    standingFor('Flux Kustomization', 'Kustomization', labels['kustomize.toolkit.fluxcd.io/name']) ??
    standingFor('Argo CD application', 'Application', application ?? (isFromArgo ? instance : undefined)) ??
    marked(isFromArgo, 'Argo CD application') ??
    standingFor('cert-manager Certificate', 'Certificate', annotations['cert-manager.io/certificate-name']) ??
    marked(
      annotations['configmanagement.gke.io/managed'] || annotations['configsync.gke.io/manager'],
      'Config Sync source',
    ) ??
    marked(
      annotations['objectset.rio.cattle.io/id'] !== undefined || labels['objectset.rio.cattle.io/hash'],
      'Rancher object set',
      annotations['objectset.rio.cattle.io/owner-name'],
    ) ??
    marked(labels['kapp.k14s.io/app'], 'kapp application') ??
    marked(release, 'Helm release', release) ??
    // Argo CD and "helm template" give the label too, and make no release.
    marked(tool === 'Helm', 'deployer of the Helm chart', instance) ??
    marked(tool && tool !== 'fleetmend', 'tool', tool)
  );
}

/** Those that apply the object's content, or that write it and are likely to again. */
function contentManagersOf({ managedFields = [], creationTimestamp }: Metadata): string[] {
  return managedFields.flatMap(({ manager = '', operation, time, fieldsV1 = {} }) => {
    const hasContent = Object.keys(fieldsV1).some((field) => field !== 'f:metadata');
    const hasRewritten = timeOf(time) > timeOf(creationTimestamp) + MINUTE;
    const writesAgain = !BY_HAND.test(manager) && (RECURRING_MANAGER.test(manager) || hasRewritten);
    const isOthers = !/^(?:fleetmend|kube-controller-manager$)/.test(manager);
    return hasContent && isOthers && (operation === 'Apply' || writesAgain) ? manager : [];
  });
}

const referenced = (object: V1OwnerReference): Owner => ({
  description: named(FIELD_FORMS.kind.test(object.kind) ? object.kind : 'controller', object.name),
  object,
});

/** The object's controller, or else the tool that deploys it, or else whatever applies it, or else any other owner. */
export function ownerOf(metadata: Metadata): Owner | undefined {
  const controller = metadata.ownerReferences?.find((reference) => reference.controller);
  if (controller) return referenced(controller);
  const [reference] = metadata.ownerReferences ?? [];
  const mirror = Object.keys(metadata.annotations ?? {}).flatMap((key) => MIRROR_ANNOTATION.exec(key)?.[1] ?? [])[0];
  const [manager] = contentManagersOf(metadata);
  const isApplied = metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'] || manager === 'kubectl';
  return (
    deployerOf(metadata) ??
    marked(isApplied, 'manifest that "kubectl apply" was given') ??
    marked(mirror, 'tool', mirror) ??
    marked(manager, 'field manager', manager) ??
    (reference && referenced(reference))
  );
}

/** Whether a report comes from the object's owner. It goes by the origin that the API server recorded, and never by the report's text. */
export function isFromOwner(metadata: Metadata, origin: Origin): boolean {
  const { object = metadata.ownerReferences?.[0] } = ownerOf(metadata) ?? {};
  if (object && object.kind === origin.kind && object.name === origin.name) return true;
  // A manager is named after its program, and so as a rule are its Deployment, its pods and its account.
  const names = [origin.name, origin.serviceAccount].flatMap((name) => (name && !COMMON_NAME.test(name) ? name : []));
  const isReporter = (manager: string): boolean =>
    COMMON_NAME.test(manager)
      ? origin.name === manager ||
        (origin.serviceAccount === manager && origin.name?.startsWith(`${manager}-`) === true)
      : names.some((name) => `-${manager}`.endsWith(`-${name}`) || name.startsWith(`${manager}-`));
  const managers = contentManagersOf(metadata);
  return managers.length > 0 && managers.every(isReporter) && !deployerOf(metadata);
}

/** Whether someone has changed more than its metadata with an editor or a patch on the command line. */
export const isEditedByHand = ({ managedFields = [] }: Metadata): boolean =>
  managedFields.some(
    ({ manager = '', fieldsV1 = {} }) =>
      /^(?:kubectl-(?:edit|patch|set)|k9s)/.test(manager) &&
      Object.keys(fieldsV1).some((field) => field !== 'f:metadata'),
  );

/** Whether Helm or Argo CD makes the object only for a step of a deploy. */
export const isDeployHook = ({ annotations = {} }: Metadata): boolean =>
  'helm.sh/hook' in annotations || 'argocd.argoproj.io/hook' in annotations;

export const lastWriteOf = ({ creationTimestamp, managedFields = [] }: Metadata): number =>
  Math.max(timeOf(creationTimestamp), ...managedFields.map(({ time }) => timeOf(time)));

/** With these, the tool that made the original would take a copy for its own, and delete it. */
export const withoutTrackingLabels = (labels: Record<string, string> = {}): Record<string, string> =>
  Object.fromEntries(
    Object.entries(labels).filter(([label]) => !TOOL_LABEL.test(label) && !OWNERSHIP_LABEL.test(label)),
  );
