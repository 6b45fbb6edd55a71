import { canonical } from '../../util/text';
import { seesEverything } from '../access/authorize';
import type { CorePorts } from '../ports';
import { isIndexed } from '../store/backfills';
import { partsUnder } from '../store/counters';
import type { Audience } from '../store/listing';
import { audienceKeyOf, TEAM_TOTAL_PREFIX } from '../store/listing';
import { areTeamsBeingIndexed } from '../store/recheck-requests';
import type { Incident } from './incident';
import type { Viewer } from './visibility';

/** `readAt` is when the policy and the cluster were read, so that a slow worker does not put back what is outdated. */
export function withAudience(incident: Incident, audience: Audience | undefined, readAt: number): Incident {
  const isNews = canonical(audience) !== canonical(incident.audience) && readAt >= (incident.audienceAt ?? 0);
  return isNews ? { ...incident, audience, audienceAt: readAt } : incident;
}

/** The audiences that a viewer is in, with the parts of their counters. */
interface Audiences {
  audiences: string[];
  totals: { counts?: Record<string, number> }[];
}

/** Which part of the indexes and counters holds just what a viewer sees. With `none`, the records must be read. */
export async function coverageFor(ports: CorePorts, viewer: Viewer | undefined): Promise<'all' | 'none' | Audiences> {
  if (!(await isIndexed(ports))) return 'none';
  if (!viewer || seesEverything(viewer)) return 'all';
  return (await areTeamsBeingIndexed(ports)) ? 'none' : audiencesOf(ports, viewer);
}

export async function audiencesOf(ports: CorePorts, viewer: Viewer): Promise<Audiences> {
  const isTheirs = (audience: Audience): boolean =>
    audience.every((owners) => viewer.teams.some(({ name }) => owners.includes(name)));
  const totals = (await partsUnder(ports, TEAM_TOTAL_PREFIX))
    .map(({ value, counts = {} }) => ({ ...(value as { record: { audience: Audience } }).record, counts }))
    .filter(({ audience, counts }) => isTheirs(audience) && Object.values(counts).some(Boolean));
  return { audiences: [...new Set(totals.map(({ audience }) => audienceKeyOf(audience)))], totals };
}
