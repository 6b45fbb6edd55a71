import { rejectionsOfFix } from '../incident/git-fix';
import type { Incident } from '../incident/incident';

/** How soon the end of a pause is noticed. Looking costs no call to the forge. */
export const PAUSE_CHECK_MS = 30_000;

/** A rejected fix is taken out of a pull request even during a pause, so that nobody merges it. */
export const hasRejectedFixInGit = (member: Incident): boolean =>
  member.pullRequest?.state === 'open' && rejectionsOfFix(member, member.pullRequest.sent).length > 0;
