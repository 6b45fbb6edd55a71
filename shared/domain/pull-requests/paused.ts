import { collect } from '../../engine/kube';
import { FLEET } from '../alerts/alert';
import { pauses } from '../fleet/pauses';
import { rejectionsOfFix } from '../incident/git-fix';
import type { Incident } from '../incident/incident';
import type { CorePorts } from '../ports';

/** How soon the end of a pause is noticed. Looking costs no call to the forge. */
export const PAUSE_CHECK_MS = 30_000;

/** Reads the pauses once, and returns a test of whether a cluster is paused. */
export async function readPauses(ports: CorePorts): Promise<(member: Pick<Incident, 'cluster'>) => boolean> {
  const paused = new Set((await collect(pauses.all(ports))).map(({ cluster }) => cluster));
  return ({ cluster }) => paused.has(FLEET) || paused.has(cluster);
}

/** A rejected fix is taken out of a pull request even during a pause, so that nobody merges it. */
export const hasRejectedFixInGit = (member: Incident): boolean =>
  member.pullRequest?.state === 'open' && rejectionsOfFix(member, member.pullRequest.sent).length > 0;
