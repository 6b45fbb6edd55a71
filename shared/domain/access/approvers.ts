import { DAY } from '../../util/time';
import type { Policy } from '../policy/schema';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { accessOfToken, apiTokens, hasEnded } from './api-tokens';
import { type Actor, authorize, type Permissions, type Territory } from './authorize';
import { accessOfPerson, callerOfMember, PERSON_PREFIX, SLACK_PREFIX } from './holders';

const isMadeBy = ({ makers = [] }: Actor, { by, personId = by }: Actor): boolean =>
  makers.includes(by) || makers.includes(personId);

const idOf = ({ by, personId }: Actor): string => personId ?? by;

/** A token and its maker are one person. Two tokens with one maker are two, because that is how people are given tokens. */
export const isSamePerson = (one: Actor, other: Actor): boolean =>
  idOf(one) === idOf(other) || isMadeBy(one, other) || isMadeBy(other, one);

/** How many different people these are for certain. A member of Slack may be someone who has signed in too. */
export function headcountOf(approvers: Actor[]): number {
  const isMaker = (actor: Actor): boolean =>
    approvers.some((other) => idOf(other) !== idOf(actor) && isMadeBy(other, actor));
  const people = approvers.filter((each) => !isMaker(each));
  const count = (prefix: string): number => new Set(people.filter(({ by }) => by.startsWith(prefix)).map(idOf)).size;
  return Math.max(count('') - Math.min(count(SLACK_PREFIX), count(PERSON_PREFIX)), Math.min(approvers.length, 1));
}

/** When an admin last signed each person out everywhere. */
const signOuts = collection<{ at: number }>('sign-outs', { expiresAt: ({ at }) => at + 365 * DAY });

/** Voids what a person has approved so far. */
export async function recordSignOut(ports: CorePorts, by: string): Promise<void> {
  await signOuts.update(ports, by.toLowerCase(), () => ({ at: ports.now() }));
}

const WHOLE_FLEET: Permissions = { scopes: ['approve'], teams: [] };

/** What an approver may do now. Nothing if the token or sign-in with which they approved has been ended. */
async function accessNow(
  ports: CorePorts,
  policy: Policy,
  { by, personId: id, verifiedEmail, groups, at }: Actor & { at: number },
): Promise<Permissions | undefined> {
  if (by.startsWith(SLACK_PREFIX)) return callerOfMember(policy, by.slice(SLACK_PREFIX.length));
  if (by.startsWith(PERSON_PREFIX)) {
    const isSignedOut = ((await signOuts.get(ports, by.toLowerCase()))?.at ?? 0) >= at;
    // Format 2 did not keep an approver's groups.
    return isSignedOut ? undefined : groups ? accessOfPerson(policy, { id, verifiedEmail, groups }) : WHOLE_FLEET;
  }
  const token = await apiTokens.get(ports, by);
  // A token's record is never deleted. The first admin token has none, and cannot be revoked.
  if (!token) return WHOLE_FLEET;
  // A later token may have taken the name of one that was revoked.
  return token.createdAt <= at && !hasEnded(token, ports.now()) ? accessOfToken(token, policy) : undefined;
}

/** Whether someone who approved a repair at some time still has the right to. */
export async function mayStillApprove(
  ports: CorePorts,
  policy: Policy,
  approval: Actor & { at: number },
  resource: Territory | 'own',
): Promise<boolean> {
  const access = await accessNow(ports, policy, approval);
  return access !== undefined && authorize(access, 'approve', resource) === 'allowed';
}
