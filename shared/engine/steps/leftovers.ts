import { messageOf } from '../../util/errors';
import { plain } from '../../util/text';
import { collect, describeRef, type Kind, type KubeReader, type Metadata, WRITTEN_KINDS } from '../kube';
import type { ResultOf } from '../protocol/messages';
import { ADOPTABLE_LABEL, MANAGED_BY } from './step';

const OWN_SELECTORS = [`${MANAGED_BY}=fleetmend`, `${ADOPTABLE_LABEL}=true`];

export type Leftovers = ResultOf<'listOwn'>;

export async function listOwn(kube: KubeReader, kind: Kind): Promise<Metadata[]> {
  const lists = OWN_SELECTORS.map((labelSelector) => collect(kube.listMetadata(kind, { labelSelector })));
  return (await Promise.all(lists)).flat();
}

/** All that fleetmend has made in a cluster, found by its labels. */
export async function listOwnObjects(kube: KubeReader): Promise<Leftovers> {
  const lists = await Promise.allSettled(
    WRITTEN_KINDS.map(async (kind) =>
      (await listOwn(kube, kind)).map(({ namespace, name }) => describeRef({ kind, namespace, name: plain(name) })),
    ),
  );
  return {
    left: lists.flatMap((list) => (list.status === 'fulfilled' ? list.value : [])),
    problems: [...new Set(lists.flatMap((list) => (list.status === 'rejected' ? [messageOf(list.reason)] : [])))],
  };
}
