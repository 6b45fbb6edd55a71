import type { V1OwnerReference } from '@kubernetes/client-node';
import { recognise } from '../../findings/recognise';
import { as } from '../graph/references';
import { isPlaced } from './inventory';
import type { Outline } from './outline';
import { type Check, type Suspicion, suspect, type World } from './world';

/** The namespace of an owner that is not where the collector looks for it. */
function foreignHome(
  { manifests, cluster }: World,
  { ref, manifest }: Outline,
  owner: V1OwnerReference,
): string | undefined {
  const live = cluster?.ownerWith(owner.uid);
  if (live || !manifests) return live?.namespace === ref.namespace ? undefined : live?.namespace;
  const sameNamed = [manifests, cluster?.inventory].flatMap((each) => each?.named(owner.kind, owner.name) ?? []);
  const exact = sameNamed.filter(({ metadata }) => metadata.uid === owner.uid);
  const candidates = exact.length > 0 ? exact : sameNamed.filter(({ metadata }) => !metadata.uid);
  const isAtHome = candidates.some((each) => !isPlaced(each) || each.ref.namespace === ref.namespace);
  return isAtHome || manifest?.isPlaced === false ? undefined : candidates[0]?.ref.namespace;
}

export const foreignOwners: Check = (world) =>
  world.checked.all.flatMap((seenIn) =>
    (seenIn.metadata.ownerReferences ?? []).flatMap((owner, at): Suspicion | [] => {
      const ownerNamespace = foreignHome(world, seenIn, owner);
      if (!ownerNamespace) return [];
      const { kind: objectKind, namespace, name } = seenIn.ref;
      const { apiVersion, kind, uid } = owner;
      const named = { apiVersion, kind, name: owner.name, uid };
      return {
        ...suspect(seenIn, 'owner-ref-invalid', namespace ? 'error' : 'warning'),
        path: ['metadata', 'ownerReferences', at],
        isSettled: true,
        fact: { kind: 'owner-elsewhere', objectKind, namespace, name, owner: named, ownerNamespace },
      };
    }),
  );

/** The collector deletes such a Secret within moments, so its Event is all that is left to see. */
export const collectedSecrets: Check = ({ checked, manifests }) =>
  (manifests ? [] : checked.ofKind('Event')).flatMap((event) => {
    const { involvedObject: { kind, name } = {}, message = '' } = event.whole ? as('Event', event.whole) : {};
    const [found] = recognise(message);
    if (kind !== 'Secret' || !name || found?.fact.kind !== 'owner-ref-invalid') return [];
    const target = { kind, namespace: event.ref.namespace, name };
    return { ...suspect({ ...event, ref: target }, found.fact.kind, 'error'), fact: found.fact, isQuestion: true };
  });
