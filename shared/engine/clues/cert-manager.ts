import { FIELD_FORMS } from '../../findings/names';
import type { Origin } from '../../findings/schema';
import { type KubeReader, unlessForbidden } from '../kube';

const FLAG = '--cluster-resource-namespace=';

export const CLUSTER_ISSUER_RULE =
  "cert-manager reads a ClusterIssuer's Secrets only from its own namespace, or the one that its --cluster-resource-namespace names.";

/** `isSecretBeside` decides for a Challenge that cannot be read: an Issuer would have found a Secret there. */
export async function speaksForClusterIssuer(
  kube: KubeReader,
  origin: Origin,
  isSecretBeside: boolean,
): Promise<boolean> {
  const { kind, namespace, name } = origin;
  if (kind !== 'Challenge' || !name) return kind === 'ClusterIssuer';
  const issuer = (await unlessForbidden(kube.get({ kind, namespace, name }), undefined))?.spec?.issuerRef;
  return issuer ? issuer.kind === 'ClusterIssuer' : isSecretBeside;
}

/** Where cert-manager looks for a ClusterIssuer's Secrets, if that can be seen. */
export async function clusterResourceNamespace(kube: KubeReader): Promise<string | undefined> {
  const labelSelector = 'app.kubernetes.io/name=cert-manager';
  const deployments = await unlessForbidden(kube.list('Deployment', { labelSelector }), []);
  const namespaces = deployments.map(({ metadata, spec }) => {
    const given = spec?.template.spec?.containers[0]?.args?.find((each) => each.startsWith(FLAG))?.slice(FLAG.length);
    // Its chart gives $(POD_NAMESPACE).
    return given && FIELD_FORMS.namespace.test(given) ? given : metadata.namespace;
  });
  // A tenant can use that label too, so a second one casts doubt on both.
  if (new Set(namespaces).size === 1) return namespaces[0];
  return (await kube.get({ kind: 'Namespace', name: 'cert-manager' }))?.metadata.name;
}
