import pMap from 'p-map';
import * as z from 'zod';
import { namespacesOf } from '../../engine/inspect/inspect';
import { describeRef, describeScope } from '../../engine/kube';
import { describeRight, lastingStepsOf, refOfStep, rightsOf } from '../../engine/steps/plan';
import { isApplied } from '../../engine/steps/run';
import { STANDINGS } from '../../engine/steps/step';
import { distinct } from '../../util/text';
import { iso, SECOND } from '../../util/time';
import { namespacesIn, textOf } from '../../util/words';
import { seesEverything } from '../access/authorize';
import type { Incident } from '../incident/incident';
import { patchesIn, patchRunsOf, renewAt } from '../incident/patch';
import { incidents } from '../incident/stored';
import type { ClusterPorts, CorePorts, Page, Range } from '../ports';
import { shownStandingsIn, viewOf } from '../queries/view';
import { incidentViewSchema } from '../queries/view-schema';
import { accessTo, type Viewer, visibleIn } from '../queries/visibility';
import { isIndexed } from '../store/backfills';
import { everyItem } from '../store/every-item';
import { filteredPage, inOrderOfId, inOrderOfIndex } from '../store/pages';
import { LISTING_INDEX } from '../timeline/listing';
import { withLiveRepairs } from './in-place';

const LOOKS_AT_ONCE = 25;
const LOOKING_TIME = 10 * SECOND;

const time = z.iso.datetime();
const text = z.string();

export const patchViewSchema = incidentViewSchema
  .pick({
    cluster: true,
    repair: true,
    target: true,
    scope: true,
    summary: true,
    owner: true,
    pullRequest: true,
    busy: true,
  })
  .extend({
    id: text.describe("Its incident's id, by which it is undone"),
    since: time,
    by: text.describe('Who approved it, or policy'),
    reviewedAt: time.optional().describe('When its cluster was last asked about it'),
    drift: z.enum(['deleted', 'changed']).optional().describe('Set if someone else has deleted or changed any of it'),
    objects: z.array(
      z.object({ kind: text, namespace: text.optional(), name: text, state: z.enum([...STANDINGS, 'taken-back']) }),
    ),
    rights: z.array(text),
    neededBecause: text.optional().describe('Why it has not been retired'),
    expiresAt: time.optional().describe('When its token or certificate runs out'),
    renewAt: time.optional(),
    problem: text.optional().describe('Why it could not be reviewed, retired or renewed'),
  });

export type PatchView = z.infer<typeof patchViewSchema>;

interface PatchFilter {
  cluster?: string;
  namespace?: string;
  /** Part of the owner's description. */
  owner?: string;
  olderThanSeconds?: number;
  viewer?: Viewer;
}

/** Nothing unless it has a patch. */
function patchViewOf(incident: Incident, now: number): PatchView | undefined {
  const { patch } = incident;
  const runs = patchRunsOf(incident);
  if (!patch || !runs[0]) return undefined;
  const steps = runs.flatMap((run) =>
    lastingStepsOf(run.plan).map((step, at) => ({
      ...refOfStep(step),
      state: shownStandingsIn(run)[at] ?? 'in-place',
    })),
  );
  const objects = [...new Map(steps.map((each) => [describeRef(each), each])).values()];
  const [reviewedAt, expiresAt, renewal] = [patch.reviewedAt, patch.secret?.lifetime?.until, renewAt(patch)].map(
    (at) => (at ? iso(at) : undefined),
  );
  const { id, cluster, repair, target, scope, summary, owner, busy, pullRequest, recheckProblem } = viewOf(incident, {
    now,
  });
  return {
    ...{ id, cluster, repair, target, scope, summary, owner, busy, pullRequest, objects, reviewedAt, expiresAt },
    since: iso(patch.since),
    by: runs[0].by,
    drift: (['changed', 'deleted'] as const).find((drift) => objects.some(({ state }) => state === drift)),
    rights: distinct(
      runs.flatMap(({ plan }) =>
        rightsOf(plan).map((right) => `${describeRight(right)} ${describeScope(right.namespace)}`),
      ),
    ),
    neededBecause: patch.neededBecause && textOf(patch.neededBecause),
    renewAt: renewal,
    problem: patch.problem ? textOf(patch.problem) : recheckProblem,
  };
}

/** A team's search must not match an owner that is withheld from it. */
function ownerFor(viewer: Viewer | undefined, { description: { owner = '' } }: Incident): string {
  return viewer && !seesEverything(viewer) && namespacesIn(owner).length > 0 ? '' : textOf(owner);
}

async function incidentsWithPatches(ports: CorePorts, filter: PatchFilter, range: Range): Promise<Page<Incident>> {
  const { cluster, namespace, owner, olderThanSeconds = 0 } = filter;
  // Until the backfill has ended, the index lacks what an earlier release made.
  const source = (await isIndexed(ports))
    ? inOrderOfIndex(ports, LISTING_INDEX, patchesIn(cluster), (_, ids) => incidents.getMany(ports, ids))
    : inOrderOfId(ports, incidents, ({ id }) => id);
  const ownerText = owner?.toLowerCase() ?? '';
  const isWanted = (incident: Incident): boolean =>
    incident.patch !== undefined &&
    incident.cluster === (cluster ?? incident.cluster) &&
    incident.patch.since <= ports.now() - olderThanSeconds * SECOND &&
    (!namespace || namespacesOf(incident).includes(namespace)) &&
    ownerFor(filter.viewer, incident).toLowerCase().includes(ownerText);
  return filteredPage(visibleIn(ports, filter.viewer, source), range, isWanted);
}

/** Oldest first. With `isLive` each cluster is asked, for as long as there is time. */
export async function patchPage(
  ports: ClusterPorts,
  filter: PatchFilter & { viewer: Viewer },
  range: Range,
  isLive: boolean,
): Promise<Page<PatchView>> {
  const { items, next } = await incidentsWithPatches(ports, filter, range);
  const deadline = Date.now() + LOOKING_TIME;
  const look = (incident: Incident): Incident | Promise<Incident> =>
    isLive && Date.now() < deadline ? withLiveRepairs(ports, incident) : incident;
  const shown = await pMap(items, look, { concurrency: LOOKS_AT_ONCE });
  const access = await accessTo(ports, filter.viewer, items);
  return { items: shown.flatMap((incident) => patchViewOf(access.shown(incident), ports.now()) ?? []), next };
}

/** The ids of the runs that the inventory has for a cluster. */
export async function knownRunsIn(ports: CorePorts, cluster: string): Promise<string[]> {
  const ids: string[] = [];
  for await (const { runs } of everyItem((after) => incidentsWithPatches(ports, { cluster }, { after, limit: 200 })))
    ids.push(...runs.filter(isApplied).map(({ id }) => id));
  return ids;
}
