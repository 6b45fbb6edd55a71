import { HOUR, MINUTE } from '../../util/time';
import { FLEET } from '../alerts/alert';
import { raise } from '../alerts/raise';
import type { Pull } from '../forge';
import { whyNoPullRequest } from '../incident/git-fix';
import type { Incident } from '../incident/incident';
import { keyOfDestination } from '../policy/git';
import { spend } from '../store/allowances';
import { isPending, linkedTo, tell } from './members';
import { isAbout } from './objections';
import type { Placements } from './placements';
import type { Progress, Turn } from './turn';

/** For each repository. Any tenant can cause a denial. */
const OPENED_BY_POLICY_PER_HOUR = 20;
/** Clusters that share a file apply it, and report its fault, within about this time of each other. */
const REPORTING_TIME = 10 * MINUTE;
/** How soon the end of a pause is noticed. Looking costs no call to the forge. */
export const PAUSE_CHECK_MS = 30_000;

/** Tells the incidents that have no pull request yet why they wait. */
async function tellWhy({ ports }: Turn, members: Incident[], problem: string, url?: string): Promise<void> {
  const untold = members.filter((each) => isPending(each) && each.pullRequest?.problem !== problem);
  await tell(ports, untold, () => ({ state: 'pending', problem, url }));
}

/** Whether a new pull request may be opened for these. If not, they have been told, or wait. */
export async function mayOpen(turn: Turn, members: Incident[]): Promise<Progress | true> {
  const { ports, record, destination } = turn;
  if (members.some(({ pullRequest }) => pullRequest?.by !== 'policy')) return true;
  const { rejectedIn: url } = record;
  if (url) {
    await tell(ports, members, () => ({ state: 'closed', url }));
    return members.some(({ state }) => state === 'repairing') ? 'later' : 'more';
  }
  const id = `pull-requests/${keyOfDestination(destination)}`;
  if (!(await spend(ports, [{ id, perHour: OPENED_BY_POLICY_PER_HOUR }], 1))) return true;
  const summary = `Policy has opened ${OPENED_BY_POLICY_PER_HOUR} pull requests in ${destination.repository} within an hour.`;
  const advice = 'Further ones wait. Look for one workload that is denied in many ways.';
  await raise(ports, { name: 'budget', cluster: FLEET, variant: id }, { summary, advice }, HOUR);
  await tellWhy(turn, members, 'It waits, because policy has opened as many in this hour as it may.');
  return 'waiting';
}

/** Whether the fault is so new that the other clusters which its edit reaches may yet report it. If so, it says that. */
export async function waitsForReports(turn: Turn, members: Incident[], { of }: Placements): Promise<boolean> {
  const isEarly = ({ id, openedAt }: Incident): boolean =>
    of.get(id)?.lacksReport === true && turn.ports.now() < openedAt + REPORTING_TIME;
  if (!members.some(isEarly)) return false;
  await tellWhy(turn, members, 'It waits a few minutes for the other clusters that use the file to report this fault.');
  return true;
}

/** Some incidents were refused a pull request. If the edits of a new one reach their fault, this lets them try again. */
export async function recallRefused({ ports, record }: Turn, { of }: Placements): Promise<void> {
  const reaches = new Set([...of.values()].flatMap(({ sites }) => sites.map(({ reach }) => reach)));
  const reached = [...reaches].flatMap(({ clusters }) => clusters);
  if (reached.length === 0) return;
  const isRefused = ({ pullRequest: link }: Incident): boolean => link?.state === 'refused' && !link.url;
  const covered = (await linkedTo(ports, record.id, isRefused)).filter(
    (incident) => !whyNoPullRequest(incident) && reached.some((each) => isAbout(each, incident)),
  );
  await tell(ports, covered, () => ({ state: 'pending' }));
}

/** Sets the time at which to check whether the pause has ended. */
export async function waitForResume(turn: Turn, members: Incident[], pull: Pull | undefined): Promise<Progress> {
  if (!members[0]) return 'done';
  await tellWhy(turn, members, 'It waits for the pause to end.', pull?.url);
  await turn.save({ pause: { cluster: members[0].cluster, checkAt: turn.ports.now() + PAUSE_CHECK_MS } });
  return 'waiting';
}
