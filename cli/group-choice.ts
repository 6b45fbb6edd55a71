import type { ClusterView } from '../functions/routes/clusters';
import type { IncidentView } from '../shared/domain/queries/view-schema';
import { matchesGlob, some } from '../shared/util/text';
import type { Client } from './client';
import { Failure } from './failure';
import { labelsText } from './output';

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
  const names = group.map(({ cluster }) => cluster);
  const where = `It is in ${some(names, 12)}.`;
  const idle = globs?.find((glob) => !names.some((name) => matchesGlob(glob, name)));
  if (idle !== undefined) throw new Failure('not-found', `This fault is in no cluster named "${idle}". ${where}`);
  const labels = label && labelsText(label);
  const labelled = labels && (await client.list<ClusterView>('/v1/clusters', { label: labels, limit: 200 }));
  const chosen = group.filter(
    ({ cluster }) =>
      (globs?.some((glob) => matchesGlob(glob, cluster)) ?? true) &&
      (!labelled || labelled.some(({ name }) => name === cluster)),
  );
  if (chosen.length === 0)
    throw new Failure(
      'not-found',
      `This fault is in no cluster${globs ? ' of those names' : ''} with the labels ${labels}. ${where}`,
    );
  return chosen;
}
