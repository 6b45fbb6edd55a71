import pMap from 'p-map';
import { collect } from '../../engine/kube';
import { applyEvent } from '../incident/apply-event';
import { isInGit, rejectionsOfFix, sentIn } from '../incident/git-fix';
import type { Incident, PullRequestLink } from '../incident/incident';
import { incidents } from '../incident/stored';
import type { CorePorts } from '../ports';

/** The most that one turn tells, so that it ends within a function's time. */
export const MOST_TOLD = 100;
export const CALLS_AT_ONCE = 5;

export type LinkChanges = Pick<PullRequestLink, 'state'> & Partial<PullRequestLink>;

export const linkedTo = (
  ports: CorePorts,
  id: string,
  isWanted: (incident: Incident) => boolean,
): Promise<Incident[]> =>
  collect(incidents.all(ports, `${id.split('-')[0]}-`), (each) => each.pullRequest?.id === id && isWanted(each));

/** The incidents whose fixes a pull request holds, or is to hold. */
export const membersOf = (ports: CorePorts, id: string): Promise<Incident[]> => linkedTo(ports, id, isInGit);

export const isOpen = ({ pullRequest }: Incident): boolean => pullRequest?.state === 'open';
export const isPending = ({ pullRequest }: Incident): boolean => pullRequest?.state === 'pending';
export const folderIn = ({ pullRequest }: Incident): string => pullRequest?.folder ?? '';

/** A rejected fix is taken out of a pull request even during a pause, so that nobody merges it. */
export const hasRejectedFixInGit = (member: Incident): boolean =>
  isOpen(member) && rejectionsOfFix(member, sentIn(member)).length > 0;

export async function tell(
  ports: CorePorts,
  members: Incident[],
  changesFor: (member: Incident) => LinkChanges,
): Promise<void> {
  const tellOne = (member: Incident): Promise<unknown> => {
    const id = member.pullRequest?.id ?? '';
    return applyEvent(ports, member.id, { type: 'pullRequestChanged', id, changes: changesFor(member) });
  };
  await pMap(members.slice(0, MOST_TOLD), tellOne, { concurrency: CALLS_AT_ONCE });
}
