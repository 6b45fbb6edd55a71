import { collect, isKnownKind, type KubeReader, type Metadata, unlessForbidden } from '../kube';
import { deployerOf, type Owner, ownerOf } from './ownership';

const MAX_DEPTH = 4;

/** Who deploys a pod or a ReplicaSet. Its own labels come from a template, so the marks that count are on its outermost controller. */
export async function workloadOwnerOf(kube: KubeReader, metadata: Metadata, depth = 0): Promise<Owner | undefined> {
  const controller = metadata.ownerReferences?.find((each) => each.controller);
  if (!controller) return deployerOf(metadata);
  const { kind, name, uid } = controller;
  const options = { namespace: metadata.namespace, fieldSelector: `metadata.name=${name}` };
  const isReadable = isKnownKind(kind) && depth < MAX_DEPTH && /^[\w.-]+$/.test(name);
  if (!isReadable) return ownerOf(metadata);
  const matching = collect(kube.listMetadata(kind, options), (each) => each.uid === uid);
  const [above] = await unlessForbidden(matching, []);
  return (above && (await workloadOwnerOf(kube, above, depth + 1))) ?? ownerOf(metadata);
}
