import type { KubeReader, Ref } from '../kube';
import { contentsOf, MAX_RELEASES, type Release, revisionsOf } from './helm';
import { ifReadable } from './readable';

/** The Helm release that installed an object which is missing now. It shows that the object's name is right. */
export async function releaseThatInstalled(kube: KubeReader, ref: Ref): Promise<Release | undefined> {
  const revisions = (await ifReadable(revisionsOf(kube, { namespace: ref.namespace }))) ?? [];
  for (const revision of revisions.filter(({ status }) => status === 'deployed').slice(0, MAX_RELEASES))
    if ((await ifReadable(contentsOf(kube, revision, ref)))?.holds) return revision;
  return undefined;
}
