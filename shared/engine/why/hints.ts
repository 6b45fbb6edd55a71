import { secretUsesOf } from '../../graph/secret-uses';
import { distinct, plain, some } from '../../util/text';
import { ifReadable } from '../clues/readable';
import { mayHold, secretsReadBy } from '../clues/readings';
import type { Pod } from '../clues/workloads';
import { as } from '../graph/references';
import type { KubeReader } from '../kube';
import type { Sighting } from './sightings';
import type { Stop } from './walk';

// What a log says that is worth telling, although it is no cause.

/** A working pod that reads no Secret has only its own token. So a denial of another account is one that it passes on. */
export function isAboutOtherAccount({ fact, origin }: Sighting, pods: Stop[]): boolean {
  if (fact.kind !== 'rbac-denied' || origin.source !== 'pods' || !fact.serviceAccount) return false;
  if (fact.serviceAccount === `${origin.namespace}/${origin.serviceAccount}`) return false;
  const stop = pods.find(({ link }) => link.name === origin.name);
  return stop?.isFailing === false && secretUsesOf(as('Pod', stop.object).spec).length === 0;
}

/** For a failing pod whose password is refused, although nothing is amiss with its Secrets: which values to check. */
export async function hintAtPassword(kube: KubeReader, signs: Sighting[], pods: Pod[]): Promise<string | undefined> {
  const pod = pods.find(({ metadata }) =>
    signs.some(({ fact, origin }) => fact.kind === 'password-refused' && origin.name === metadata.name),
  );
  if (!pod) return undefined;
  const keys = ((await ifReadable(secretsReadBy(kube, pod))) ?? []).flatMap(({ name, secret, readings }) =>
    readings
      .filter((reading) => secret && mayHold('password', reading))
      .map(({ key }) => `the key ${plain(key)} of Secret ${name}`),
  );
  const what = keys.length > 0 ? some(distinct(keys)) : 'the password that the pod is given';
  return `The password or the user's name may simply be wrong, which only the server can tell. Compare ${what} with what the server expects.`;
}
