import { sameSecret, sha256 } from '../../util/text';
import { iso } from '../../util/time';
import { newSecret } from '../../util/tokens';
import { Problem } from '../errors';
import type { Policy } from '../policy/schema';
import { currentPolicy } from '../policy/stored';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { audit } from '../timeline/audit';
import { type Actor, type Caller, type Enrolment, type Permissions, type Scope, teamsUnder } from './authorize';

interface Terms {
  name: string;
  scopes: Scope[];
  /** With it, the scopes hold only for what this team owns. */
  team?: string;
  enrolment?: Enrolment;
  expiresAt?: number;
}

interface ApiToken extends Terms {
  hash: string;
  createdBy: string;
  /** The provider's id of its maker, if they had signed in. */
  createdByPerson?: string;
  createdAt: number;
  revokedAt?: number;
}

export const FIRST_ADMIN = 'admin';
/** These stand for fleetmend itself in the audit trail. */
const RESERVED = [FIRST_ADMIN, 'policy', 'fleetmend'];

export const apiTokens = collection<ApiToken>('api-tokens');

export const nameInApiToken = (token: string): string | undefined =>
  /^fm[aet]\.([\w@+-][\w.@+-]{0,99})\.[\w-]{43}$/.exec(token)?.[1];

export const hasEnded = ({ revokedAt, expiresAt = Infinity }: ApiToken, now: number): boolean =>
  revokedAt !== undefined || expiresAt <= now;

export const accessOfToken = ({ scopes, team }: ApiToken, { teams }: Pick<Policy, 'teams'>): Permissions =>
  team
    ? { scopes: [], teams: teamsUnder([{ name: team, scope: scopes.includes('approve') ? 'approve' : 'read' }], teams) }
    : { scopes, teams: [] };

async function makersOf(ports: CorePorts, token: ApiToken): Promise<string[]> {
  const makers: string[] = [];
  for (let made: ApiToken | undefined = token; made && !makers.includes(made.createdBy); ) {
    const { createdBy, createdByPerson }: ApiToken = made;
    makers.push(createdBy, ...(createdByPerson ? [createdByPerson] : []));
    made = createdBy === FIRST_ADMIN || createdByPerson ? undefined : await apiTokens.get(ports, createdBy);
  }
  return makers;
}

/** Nothing if there is no such token. Only its holder is told that it is revoked or has expired. */
export async function callerOfApiToken(ports: CorePorts, name: string, hash: string): Promise<Caller | undefined> {
  const stored = await apiTokens.get(ports, name);
  if (!stored || !sameSecret(stored.hash, hash)) return undefined;
  const { team, enrolment, expiresAt, revokedAt } = stored;
  if (revokedAt) throw new Problem(401, `The token ${name} was revoked at ${iso(revokedAt)}.`);
  if (expiresAt && expiresAt <= ports.now())
    throw new Problem(401, `The token ${name} expired at ${iso(expiresAt)}. An admin can make another.`);
  const access = accessOfToken(stored, team ? await currentPolicy(ports) : {});
  if (team && access.teams.length === 0)
    throw new Problem(403, `The token ${name} is for the team ${team}, which is not in the policy now.`);
  return { by: stored.name, makers: await makersOf(ports, stored), ...access, enrolment, expiresAt };
}

/** Returns the token, which is stored only as its hash. */
export async function createToken(ports: CorePorts, terms: Terms, { by, personId }: Actor): Promise<string> {
  const { name, scopes, team, enrolment, expiresAt } = terms;
  if (team && !(await currentPolicy(ports)).teams?.some((each) => each.name === team))
    throw new Problem(400, `There is no team ${team}. Add it under "teams" in the policy first.`);
  const prefix = enrolment ? 'fme' : team || expiresAt ? 'fmt' : 'fma';
  const token = `${prefix}.${name}.${newSecret()}`;
  await apiTokens.update(ports, name, (current) => {
    if (RESERVED.includes(name) || (current && !hasEnded(current, ports.now())))
      throw new Problem(409, `The token name ${name} is taken.`);
    return { ...terms, hash: sha256(token), createdBy: by, createdByPerson: personId, createdAt: ports.now() };
  });
  const said = [
    ...scopes,
    team && `for the team ${team}`,
    enrolment && `for ${enrolment.namePattern}`,
    expiresAt && `until ${iso(expiresAt)}`,
  ];
  await audit(ports, { action: 'create-token', by, detail: `${name}: ${said.filter(Boolean).join(', ')}` });
  return token;
}

export async function revokeToken(ports: CorePorts, name: string, by: string): Promise<void> {
  if (name === FIRST_ADMIN)
    throw new Problem(
      409,
      'The first admin token cannot be revoked through the API. Change it in the data folder, in FLEETMEND_TOKEN or in Secrets Manager.',
    );
  await apiTokens.update(ports, name, (current) => {
    if (!current) throw new Problem(404, `There is no token ${name}.`);
    return { ...current, revokedAt: current.revokedAt ?? ports.now() };
  });
  await audit(ports, { action: 'revoke-token', by, detail: name });
}
