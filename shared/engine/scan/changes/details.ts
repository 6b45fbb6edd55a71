import type { RbacV1Subject, V1LabelSelector, V1PolicyRule } from '@kubernetes/client-node';
import { RELEASE_NAMESPACE_ANNOTATION } from '../../clues/helm';
import { type AnyObject, as, podSpecsIn } from '../../graph/references';

/** What a comparison needs of an object, beyond what every scan keeps. It holds no value from a Secret. */
export interface Details {
  rules?: V1PolicyRule[];
  /** Of a ClusterRole. Another ClusterRole may select it by these. */
  labels?: Record<string, string>;
  /** The ClusterRoles whose rules this one gathers. */
  aggregates?: V1LabelSelector[];
  subjects?: RbacV1Subject[];
  images?: string[];
  /** Whether a workload's pods, or an account's, get a token for the API. Absent if it does not say. */
  mountsToken?: boolean;
  releaseNamespace?: string;
}

function detailsOfKind(object: AnyObject): Details {
  if (object.kind === 'Role') return { rules: as('Role', object).rules ?? [] };
  if (object.kind === 'ClusterRole') {
    const { rules, metadata, aggregationRule } = as('ClusterRole', object);
    return { rules: rules ?? [], labels: metadata.labels, aggregates: aggregationRule?.clusterRoleSelectors };
  }
  if (object.kind.endsWith('RoleBinding')) return { subjects: as('RoleBinding', object).subjects ?? [] };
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
  releaseNamespace: object.metadata.annotations?.[RELEASE_NAMESPACE_ANNOTATION],
});
