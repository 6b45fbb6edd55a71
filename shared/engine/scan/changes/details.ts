import type { RbacV1Subject, V1LabelSelector, V1PolicyRule } from '@kubernetes/client-node';
import * as z from 'zod';
import { toBinding } from '../../clues/bindings';
import { releaseOf } from '../../clues/helm';
import { type AnyObject, as, podSpecsIn } from '../../graph/references';
import type { Ref } from '../../kube';

/** What a comparison needs of an object, beyond what every scan keeps. It holds no value from a Secret. */
export interface Details {
  rules?: V1PolicyRule[];
  /** Of a ClusterRole. Another ClusterRole may select it by these. */
  labels?: Record<string, string>;
  /** The ClusterRoles whose rules this one gathers. */
  aggregates?: V1LabelSelector[];
  /** Of a binding. An outline has no references for one that is named like Kubernetes' own. */
  role?: Ref<string>;
  subjects?: RbacV1Subject[];
  images?: string[];
  /** Whether a workload's pods, or an account's, get a token for the API. Absent if it does not say. */
  mountsToken?: boolean;
  releaseNamespace?: string;
  /** Of a Secret in a cluster: the keys that a deployer wrote with a server-side apply, and those that it wrote otherwise. */
  appliedKeys?: string[];
  patchedKeys?: string[];
}

// Reading a manifest does not check these fields. The API server would refuse a wrong one, so it counts as absent.
const words = z.array(z.coerce.string()).optional().catch(undefined);
const ruleSchema = z.looseObject({ resourceNames: words, nonResourceURLs: words });
const selectorSchema = z.object({
  matchLabels: z.record(z.string(), z.coerce.string()).optional(),
  matchExpressions: z.array(z.object({ key: z.string(), operator: z.string(), values: words })).optional(),
});
const aggregationSchema = z.object({ clusterRoleSelectors: z.array(selectorSchema) });

const rulesOf = (role: AnyObject): V1PolicyRule[] =>
  (as('Role', role).rules ?? []).map((rule) => ({ ...rule, ...ruleSchema.parse(rule) }));

/** Something else may have added keys to a deployer's Secret, and a deploy leaves those alone. */
function keysWritten({ metadata }: AnyObject, operation: 'Apply' | 'Update'): string[] {
  const deployer = releaseOf(metadata) ? /helm/i : /helm|argocd|apply|^kubectl$|kustomize-controller/i;
  return (metadata.managedFields ?? [])
    .filter((each) => each.operation === operation && deployer.test(each.manager ?? ''))
    .flatMap(({ fieldsV1 }) => Object.keys(fieldsV1?.['f:data'] ?? {}).map((field) => field.slice('f:'.length)));
}

function detailsOfKind(object: AnyObject): Details {
  if (object.kind === 'Secret')
    return { appliedKeys: keysWritten(object, 'Apply'), patchedKeys: keysWritten(object, 'Update') };
  if (object.kind === 'Role') return { rules: rulesOf(object) };
  if (object.kind === 'ClusterRole') {
    const aggregates = aggregationSchema.safeParse(object.aggregationRule).data?.clusterRoleSelectors;
    return { rules: rulesOf(object), labels: object.metadata.labels, aggregates };
  }
  if (object.kind === 'RoleBinding' || object.kind === 'ClusterRoleBinding') {
    const { role, subjects } = toBinding(as('RoleBinding', object));
    return { role, subjects };
  }
  if (object.kind === 'ServiceAccount')
    return { mountsToken: as('ServiceAccount', object).automountServiceAccountToken };
  const pods = object.kind === 'CustomResourceDefinition' ? [] : podSpecsIn(object.spec).map(({ spec }) => spec);
  if (pods.length === 0) return {};
  const projectsToken = pods.some(({ volumes }) =>
    volumes?.some(({ projected }) => projected?.sources?.some(({ serviceAccountToken }) => serviceAccountToken)),
  );
  return {
    images: pods.flatMap(({ containers }) => containers.map(({ image }) => String(image))),
    mountsToken: projectsToken || pods[0]?.automountServiceAccountToken,
  };
}

export const detailsOf = (object: AnyObject): Details => ({
  ...detailsOfKind(object),
  releaseNamespace: releaseOf(object.metadata)?.namespace,
});
