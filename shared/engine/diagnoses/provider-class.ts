import { likelyNamespace } from '../../findings/namespaces';
import type { FactOf } from '../../findings/schema';
import { plain, some } from '../../util/text';
import { joined, naming, type Words } from '../../util/words';
import { listCustom } from '../clues/custom-kinds';
import { areNearNames } from '../clues/near-names';
import { PROVIDER_CLASS, PROVIDER_CLASS_VERSION, volumeOfClass } from '../clues/provider-classes';
import { workloadsIn } from '../clues/workloads';
import { describeRef, type KubeReader, pathOf, unlessForbidden } from '../kube';
import { healthy, type Repair, type Target } from '../repairs/repair';

const CODE = 'secret-provider-class-missing' as const;
const FIELD = 'csi.volumeAttributes.secretProviderClass';
const OWN_NAMESPACE_ONLY = 'A pod can use only a SecretProviderClass of its own namespace.';

async function sameNameElsewhere(kube: KubeReader, { name }: Target): Promise<Words | undefined> {
  const listing = listCustom(kube, PROVIDER_CLASS, { fieldSelector: `metadata.name=${name}` });
  const namespaces = (await unlessForbidden(listing, [])).flatMap(({ metadata }) => metadata.namespace ?? []);
  if (namespaces.length === 0) return undefined;
  return joined(naming(namespaces, `A class of that name exists in ${some(namespaces)}.`), OWN_NAMESPACE_ONLY);
}

export const providerClass: Repair<FactOf<typeof CODE>, typeof CODE> = {
  name: 'provider-class',
  facts: [CODE],
  codes: { [CODE]: 'A CSI volume names a SecretProviderClass that does not exist.' },
  needs: [],

  claim(fact, origin) {
    const namespace = likelyNamespace(fact, origin);
    const target = { kind: PROVIDER_CLASS.kind, apiVersion: PROVIDER_CLASS_VERSION, namespace, name: fact.name };
    return namespace ? { target } : undefined;
  },

  async inspect({ target, evidence, kube }) {
    const { namespace = '', name } = target;
    const names = (await listCustom(kube, PROVIDER_CLASS, { namespace })).map(({ metadata }) => metadata.name);
    if (names.includes(name)) return healthy(`${describeRef(target)} exists.`);
    const [user] = await workloadsIn(
      kube,
      namespace,
      ({ spec, status }) => !/^(?:Succeeded|Failed)$/.test(status?.phase ?? '') && Boolean(volumeOfClass(spec, name)),
    );
    // A scan also finds it in the template of a workload that has no pod at the moment.
    const scanned = evidence.find(({ origin }) => origin.source === 'scan')?.origin;
    const workload = user ?? scanned;
    if (!workload) return healthy('No pod names it any longer.');
    const volume = volumeOfClass(user?.pods[0]?.spec, name);
    const field = `${FIELD} of ${volume ? `the volume ${plain(volume.name)}` : 'its volume'}`;
    const change = `${workload.kind} ${workload.name}, change ${field}`;
    const near = names.find((each) => areNearNames(each, name));
    return {
      verdict: 'diagnosis',
      code: CODE,
      mayClear: true,
      summary: joined(`${describeRef(target)} does not exist.`, near && `${near} is probably the one that was meant.`),
      advice: near
        ? `In ${change} to ${near}.`
        : joined(
            await sameNameElsewhere(kube, target),
            `Create the class in ${namespace}. Or, in ${change}.`,
            names.length > 0 && `The classes there are: ${some(names)}.`,
          ),
    };
  },

  explain: (fact) => ({
    summary: `SecretProviderClass ${pathOf(fact)} does not exist.`,
    advice: `${OWN_NAMESPACE_ONLY} Create it there, or correct ${FIELD} in the pod's volume.`,
  }),
};
