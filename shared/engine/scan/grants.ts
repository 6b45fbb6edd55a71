import { placesAt, textAt } from '../../graph/paths';
import type { Reference } from '../graph/references';
import { describeRef, pathOf } from '../kube';
import { isPlaced } from './inventory';
import type { Outline } from './outline';
import { type Check, inventoriesOf, isSurelyAbsent, type Suspicion, suspect } from './world';

const CODE = 'reference-not-permitted';

function allows({ whole }: Outline, user: Outline, { to }: Reference): boolean {
  const grant = { value: whole };
  const isFromUser = placesAt(grant, 'spec.from[]').some(
    (from) =>
      textAt(from, 'group') === user.apiGroup &&
      textAt(from, 'kind') === user.ref.kind &&
      textAt(from, 'namespace') === user.ref.namespace,
  );
  const isToTarget = placesAt(grant, 'spec.to[]').some(
    (target) =>
      ['core', undefined].includes(textAt(target, 'group')) &&
      textAt(target, 'kind') === to.kind &&
      [to.name, undefined].includes(textAt(target, 'name')),
  );
  return isFromUser && isToTarget;
}

/** A reference that is not permitted reads nothing. So it must not raise faults in a namespace that never allowed it. */
export function withoutUnpermitted(suspicions: Suspicion[]): Suspicion[] {
  const refused = new Set(
    suspicions.flatMap(({ code, severity, path }) => (code === CODE && severity === 'error' ? [path] : [])),
  );
  return suspicions.filter(({ code, path }) => code === CODE || !refused.has(path));
}

/** References to another namespace that no ReferenceGrant there allows. */
export const missingGrants: Check = (world) => {
  const unplaced = world.manifests?.ofKind('ReferenceGrant').filter((each) => !isPlaced(each)) ?? [];
  const grantsIn = (namespace: string | undefined): Outline[] => [
    ...inventoriesOf(world).flatMap((each) => each.ofKind('ReferenceGrant', namespace)),
    ...unplaced,
  ];
  return world.checked.all.flatMap((user) =>
    user.references.flatMap((reference): Suspicion | [] => {
      const { to, needsGrant, path } = reference;
      if (!needsGrant || !isPlaced(user) || grantsIn(to.namespace).some((grant) => allows(grant, user, reference)))
        return [];
      const isSure = isSurelyAbsent(world, 'ReferenceGrant', to.namespace);
      if (!isSure && !world.manifests) return [];
      return {
        ...suspect(user, CODE, isSure ? 'error' : 'warning'),
        detail: pathOf(to),
        path,
        isSettled: true,
        fact: user.ref.kind === 'Gateway' ? { kind: CODE } : undefined,
        summary: `${describeRef(user.ref)} names ${describeRef(to)}, and no ReferenceGrant in ${to.namespace} allows that.`,
        because: isSure ? undefined : 'That is fine if the cluster has one already.',
        advice: `Ask the owners of ${to.namespace} for a ReferenceGrant from the kind ${user.ref.kind} in ${user.ref.namespace} to that Secret. Or keep the Secret in ${user.ref.namespace}.`,
      };
    }),
  );
};
