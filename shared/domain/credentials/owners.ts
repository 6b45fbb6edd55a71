import { areNearNames } from '../../engine/clues/near-names';
import { distinct, plain } from '../../util/text';
import { type Permissions, seesEverything } from '../access/authorize';
import { Problem } from '../errors';
import type { Team } from '../policy/schema';
import { currentPolicy } from '../policy/stored';
import type { CorePorts } from '../ports';
import { type Buckets, partsUnder, sumOf } from '../store/counters';
import { ownersKeyOf, TOTALS_PREFIX } from './stored';

/** The credentials that belong to exactly these teams. With no teams, those that belong to none. */
export interface Owned {
  teams: string[];
  totals: Buckets;
}

/** The teams to whose credentials an answer is limited. Nothing if it is for the whole fleet. */
export async function teamsAskedFor(ports: CorePorts, viewer: Permissions, name?: string): Promise<Team[] | undefined> {
  if (name === undefined) return seesEverything(viewer) ? undefined : viewer.teams;
  const known = seesEverything(viewer) ? ((await currentPolicy(ports)).teams ?? []) : viewer.teams;
  const named = known.filter((team) => team.name === name);
  if (named.length > 0) return named;
  const near = known.find((team) => areNearNames(team.name, name));
  const lacks = seesEverything(viewer) ? 'Policy has no team' : 'You are in no team';
  throw new Problem(400, `${lacks} ${plain(name)}.${near ? ` Did you mean ${near.name}?` : ''}`);
}

/** Each set of owners that has credentials, and that includes one of `limitedTo`. */
export async function ownedBy(ports: CorePorts, limitedTo: Team[] | undefined): Promise<Owned[]> {
  const parts = await partsUnder(ports, TOTALS_PREFIX);
  return distinct(parts.map(({ value }) => (value as { record: Pick<Owned, 'teams'> }).record.teams))
    .filter((teams) => limitedTo?.some(({ name }) => teams.includes(name)) ?? true)
    .map((teams) => {
      const prefix = `${TOTALS_PREFIX}${ownersKeyOf(teams)}/`;
      return { teams, totals: sumOf(parts.filter(({ id }) => id.startsWith(prefix))) };
    })
    .filter(({ totals }) => totals.all);
}
