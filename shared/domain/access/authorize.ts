import { matchesCluster, type NamedCluster } from '../policy/match';
import type { Team } from '../policy/schema';
import { ownsNamespace } from '../policy/teams';

/** `admin` may do everything, and every scope but `enrol` may read. */
export const SCOPES = ['read', 'register', 'approve', 'admin', 'enrol'] as const;
export type Scope = (typeof SCOPES)[number];

/** What an `enrol` token may register. */
export interface Enrolment {
  namePattern: string;
  labels: Record<string, string>;
}

/** Who makes a decision. */
export interface Actor {
  /** For the audit trail: a token's name, `user:` and a person's, or `slack:` and a member id. */
  by: string;
  /** For someone who has signed in, the provider's id of them, which outlasts a change of name. */
  personId?: string;
  /** For someone who has signed in: their address, if the provider has verified it. */
  verifiedEmail?: string;
  /** For someone who has signed in: those of their groups that policy names. */
  groups?: string[];
  /** For a token: who made it, and who made that one, and so on. Each is a name or a person's id. */
  makers?: string[];
}

export const actorOf = ({ by, personId, verifiedEmail, groups, makers }: Actor): Actor => ({
  by,
  personId,
  verifiedEmail,
  groups,
  makers,
});

export interface Caller extends Actor {
  /** These hold for the whole fleet. */
  scopes: Scope[];
  /** As policy has them now, each with the scope that this caller has in it. */
  teams: Team[];
  enrolment?: Enrolment;
  expiresAt?: number;
}

export type Permissions = Pick<Caller, 'scopes' | 'teams'>;

/** Where a fault is. */
export interface Territory {
  cluster: NamedCluster;
  /** One must own all of these to see it. With none, it is the fleet's. */
  namespaces: string[];
  /** And these as well to decide on it. A gap stands for the whole cluster. */
  reaches: (string | undefined)[];
}

/** `fleet` is what no team has, such as policy. `own` is a route that goes on to ask about each thing that it touches. */
type Resource = 'fleet' | 'own' | Pick<Territory, 'cluster'> | Territory;

/** What is hidden is answered as if it did not exist. */
export type Verdict = 'allowed' | 'forbidden' | 'hidden';

const gives = (scope: Scope, needed: Scope): boolean =>
  scope === needed || scope === 'admin' || (needed === 'read' && scope !== 'enrol');

/** The one place that says who may see or do what, for the API and for Slack. */
export function authorize(caller: Permissions, needed: Scope, resource: Resource): Verdict {
  const { scopes, teams } = caller;
  if (scopes.some((scope) => gives(scope, needed))) return 'allowed';
  const able = teams.filter(({ scope }) => gives(scope, needed));
  if (typeof resource === 'string') return resource === 'own' && able.length > 0 ? 'allowed' : 'forbidden';

  const { cluster } = resource;
  const own = (some: Team[], namespaces: (string | undefined)[]): boolean =>
    namespaces.length > 0 &&
    namespaces.every((each) => each && some.some((team) => ownsNamespace(team, cluster, each)));
  const isSeen =
    'namespaces' in resource ? own(teams, resource.namespaces) : teams.some((team) => matchesCluster(team, cluster));
  if (!isSeen) return seesEverything(caller) ? 'forbidden' : 'hidden';
  if (needed === 'read') return 'allowed';
  return 'namespaces' in resource && own(able, [...resource.namespaces, ...resource.reaches]) ? 'allowed' : 'forbidden';
}

export const seesEverything = (caller: Permissions): boolean => authorize(caller, 'read', 'fleet') === 'allowed';

export const decidesOnlyForTeams = (caller: Permissions): boolean =>
  authorize(caller, 'approve', 'fleet') !== 'allowed';

/** A caller's teams by name, so that work which is done later can be held to the policy of that time. */
export type Mandate = Pick<Team, 'name' | 'scope'>[];

export const teamsUnder = (mandate: Mandate, teams: Team[] = []): Team[] =>
  mandate.flatMap(({ name, scope }) => teams.filter((team) => team.name === name).map((team) => ({ ...team, scope })));
