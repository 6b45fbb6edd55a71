import type { ClusterView } from '../functions/routes/clusters';
import type { IncidentView } from '../shared/domain/queries/view';
import { collect } from '../shared/engine/kube';
import { matchesGlob, some } from '../shared/util/text';
import type { Client } from './client';

export interface GroupChoice {
  cluster?: string[];
  label?: Record<string, string>;
}

/** The members of a group that --cluster and --label choose. One that chooses nothing is an error, as it may be a typo. */
export async function narrowed(
  client: Client,
  group: IncidentView[],
  { cluster: globs, label }: GroupChoice,
): Promise<IncidentView[]> {
  const where = `It is in ${some(
    group.map(({ cluster }) => cluster),
    12,
  )}.`;
  const idle = globs?.find((glob) => !group.some(({ cluster }) => matchesGlob(glob, cluster)));
  if (idle !== undefined) throw new Error(`This fault is in no cluster named "${idle}". ${where}`);
  const labels =
    label &&
    Object.entries(label)
      .map((pair) => pair.join('='))
      .join(',');
  const labelled = labels && (await collect(client.each<ClusterView>('/v1/clusters', { label: labels, limit: 200 })));
  const chosen = group.filter(
    ({ cluster }) =>
      (globs?.some((glob) => matchesGlob(glob, cluster)) ?? true) &&
      (!labelled || labelled.some(({ name }) => name === cluster)),
  );
  if (chosen.length === 0)
    throw new Error(`This fault is in no cluster${globs ? ' of those names' : ''} with the labels ${labels}. ${where}`);
  return chosen;
}
