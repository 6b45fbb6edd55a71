import { distinct } from '../../util/text';
import { seesEverything } from '../access/authorize';
import { pendingTeamChanges } from '../policy/recheck-requests';
import type { CorePorts } from '../ports';
import { isIndexed } from '../store/backfills';
import { partsUnder } from '../store/counters';
import { type Audience, audienceKeyOf, TEAM_TOTAL_PREFIX } from '../timeline/listing';
import type { Viewer } from './visibility';

/** The audiences that a viewer is in, with the parts of their counters. */
interface Audiences {
  audiences: string[];
  totals: { counts?: Record<string, number> }[];
}

interface TeamCoverage extends Audiences {
  /** Clusters whose labels have just changed. The indexes and counters may be wrong about their incidents. */
  relabelled: string[];
}

/** Which part of the indexes and counters holds just what a viewer sees. With `none`, the records must be read. */
export async function coverageFor(
  ports: CorePorts,
  viewer: Viewer | undefined,
): Promise<'all' | 'none' | TeamCoverage> {
  if (!(await isIndexed(ports))) return 'none';
  if (!viewer || seesEverything(viewer)) return 'all';
  const changes = await pendingTeamChanges(ports);
  const hasOwnTeamChanged = changes.some(
    ({ cluster, changedTeams }) => !cluster && viewer.teams.some(({ name }) => changedTeams?.includes(name) ?? true),
  );
  if (hasOwnTeamChanged) return 'none';
  const dependsOnLabels = viewer.teams.some(({ clusterLabels }) => clusterLabels);
  const relabelled = dependsOnLabels ? distinct(changes.flatMap(({ cluster }) => cluster ?? [])) : [];
  return { ...(await audiencesOf(ports, viewer)), relabelled };
}

export const isInAudience = (viewer: Viewer, audience: Audience | undefined): boolean =>
  audience?.every((owners) => viewer.teams.some(({ name }) => owners.includes(name))) ?? false;

export async function audiencesOf(ports: CorePorts, viewer: Viewer): Promise<Audiences> {
  const totals = (await partsUnder(ports, TEAM_TOTAL_PREFIX))
    .map(({ value, counts = {} }) => ({ ...(value as { record: { audience: Audience } }).record, counts }))
    .filter(({ audience, counts }) => isInAudience(viewer, audience) && Object.values(counts).some(Boolean));
  return { audiences: [...new Set(totals.map(({ audience }) => audienceKeyOf(audience)))], totals };
}
