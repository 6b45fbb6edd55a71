import { readableBy, type Words } from '../../util/words';
import { authorize, type Caller, type Scope, seesEverything, type Verdict } from '../access/authorize';
import { Problem } from '../errors';
import { clusterLookup } from '../fleet/clusters';
import type { Incident } from '../incident/incident';
import { territoryOf } from '../incident/reach';
import type { NamedCluster } from '../policy/match';
import { ownsNamespace } from '../policy/teams';
import type { CorePorts } from '../ports';
import type { Source } from '../store/pages';
import { redacted } from './redaction';

export type Viewer = Pick<Caller, 'scopes' | 'teams'>;

/** What one caller may do with some incidents, going by the current policy and the clusters' current labels. */
export interface Access {
  verdict(incident: Incident, needed: Scope): Verdict;
  /** The same for a pull request, whose lasting fix may give more than the plan does. */
  verdictOnFix(incident: Incident): Verdict;
  /** The incident as this caller may read it. */
  shown(incident: Incident): Incident;
  /** Words about the incident, as this caller may read them. */
  readable(incident: Incident, words: Words): Words;
}

export async function accessTo(ports: CorePorts, viewer: Viewer, about: { cluster: string }[]): Promise<Access> {
  const lookUp = await clusterLookup(ports, viewer.teams.length > 0 ? about.map(({ cluster }) => cluster) : []);
  const clusterOf = ({ cluster }: Incident): NamedCluster => lookUp(cluster);
  const isOwnIn = (incident: Incident) => (namespace: string) =>
    viewer.teams.some((team) => ownsNamespace(team, clusterOf(incident), namespace));
  return {
    verdict: (incident, needed) => authorize(viewer, needed, territoryOf(incident, clusterOf(incident))),
    verdictOnFix(incident) {
      const territory = territoryOf(incident, clusterOf(incident));
      const given = incident.description.cause?.gives.map(({ namespace }) => namespace) ?? [];
      return authorize(viewer, 'approve', { ...territory, reaches: [...territory.reaches, ...given] });
    },
    shown: (incident) => (seesEverything(viewer) ? incident : redacted(incident, isOwnIn(incident))),
    readable: (incident, words) => (seesEverything(viewer) ? words : readableBy(words, isOwnIn(incident))),
  };
}

export const noSuchIncident = (id: string): Problem => new Problem(404, `There is no incident ${id}.`);

export const NOT_THE_TEAMS =
  "A team decides only where it has the scope approve, and on nothing that is cluster-wide or reaches another's namespace. Ask an approver for the whole fleet.";

export function demand(verdict: Verdict, id: string): void {
  if (verdict === 'hidden') throw noSuchIncident(id);
  if (verdict === 'forbidden') throw new Problem(403, `You may not decide on ${id}. ${NOT_THE_TEAMS}`);
}

export async function visibleAmong(ports: CorePorts, viewer: Viewer, all: Incident[]): Promise<Incident[]> {
  if (seesEverything(viewer)) return all;
  const access = await accessTo(ports, viewer, all);
  return all.filter((incident) => access.verdict(incident, 'read') === 'allowed');
}

/** A source without what is hidden from a viewer. An index only narrows the search: this is what decides. */
export const visibleIn =
  (ports: CorePorts, viewer: Viewer | undefined, source: Source<Incident>): Source<Incident> =>
  async (after, limit) => {
    const page = await source(after, limit);
    if (!viewer) return page;
    const records = page.items.flatMap(({ record }) => record ?? []);
    const visible = new Set(await visibleAmong(ports, viewer, records));
    return { ...page, items: page.items.filter(({ record }) => record && visible.has(record)) };
  };
