import { FIELD_FORMS } from '../../findings/names';
import { describeRef } from '../kube';
import { isPlaced } from './inventory';
import { type Check, find, isSurelyAbsent, type Suspicion, type World } from './world';

/** Volumes of the Secrets Store CSI driver whose class is not there. */
export const missingProviderClasses: Check = (world) =>
  world.checked.all.flatMap((user) =>
    (user.activity === 'copy' ? [] : (user.providerClasses ?? [])).flatMap(({ to, path, volume }): Suspicion | [] => {
      if (!FIELD_FORMS.name.test(to.name) || find(world, to, user)) return [];
      const isSure = isPlaced(user) && isSurelyAbsent(world, to.kind, to.namespace);
      if (!isSure && !world.manifests) return [];
      const isIdle = user.activity === 'idle' && !user.manifest;
      const doubt = isIdle
        ? `${user.ref.kind} ${user.ref.name} runs no pods for now.`
        : isSure
          ? undefined
          : 'That is fine if the cluster has it already.';
      return {
        code: 'secret-provider-class-missing',
        severity: doubt ? 'warning' : 'error',
        target: to,
        seenIn: user,
        path,
        isSettled: true,
        fact: { kind: 'secret-provider-class-missing', namespace: to.namespace, name: to.name },
        summary: `The volume ${volume} of ${describeRef(user.ref)} names ${describeRef(to)}, which ${user.manifest ? 'is not in the manifests' : 'does not exist'}.`,
        because: doubt,
        advice: "Its pods cannot start without the class. Create it in the pods' namespace, or correct the name.",
      };
    }),
  );

/** The driver makes a class's Secrets only while a pod mounts it, so a workload that mounts it does not lack them. */
export function isMadeOnMount({ cluster }: World, { code, target, seenIn }: Suspicion): boolean {
  if (code !== 'secret-missing' || !seenIn.providerClasses) return false;
  return (cluster?.inventory.productsNamed(target, seenIn) ?? []).some(
    ({ by, isMadeOnMount }) => isMadeOnMount && seenIn.providerClasses?.some(({ to }) => to.name === by.ref.name),
  );
}
