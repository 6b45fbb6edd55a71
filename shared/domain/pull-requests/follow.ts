import { isEmpty, NO_FIX } from '../../engine/patches/addition';
import { plain } from '../../util/text';
import { MINUTE } from '../../util/time';
import { readPauses } from '../fleet/pauses';
import type { Pull } from '../forge';
import { asSent, isAheadOfGit, wantedInGit } from '../incident/git-fix';
import { isOpen, MOST_TOLD, membersOf, tell } from './members';
import { send } from './send';
import { CLOSING_NOTE, CONFLICTS, close, headOfBase, NO_BRANCH, type Progress, type Turn } from './turn';

/** Tells its incidents that it was merged or closed, and then forgets it. */
async function end({ ports, destination, record, save }: Turn, pull: Pull | undefined): Promise<Progress> {
  // A deleted pull request counts as closed.
  const { state = 'closed', base, body = '' } = pull ?? {};
  const isRejected = state === 'closed' && !(record.isClosing ?? body.startsWith(CLOSING_NOTE));
  const isMergedElsewhere = state === 'merged' && base !== destination.branch;
  const members = (await membersOf(ports, record.id)).filter(
    (each) => isOpen(each) || ((isRejected || isMergedElsewhere) && isAheadOfGit(each)),
  );
  const url = pull?.url ?? members.find(({ pullRequest }) => pullRequest?.url)?.pullRequest?.url;
  // A rejection waits for a run to end.
  const ready = members.filter((each) => !isRejected || each.state !== 'repairing');
  await tell(ports, ready, (member) => {
    if (isMergedElsewhere) {
      const problem = `${url} was merged into ${plain(base ?? '')}, and not into ${destination.branch}. Bring it over, or ask for a new one.`;
      return { state: 'refused', url, problem };
    }
    if (state === 'merged' || isRejected) return { state, url };
    const unedited = { files: undefined, diff: undefined };
    return isEmpty(wantedInGit(member))
      ? { ...unedited, ...asSent(NO_FIX), state: 'withdrawn' }
      : { ...unedited, state: 'pending', url: undefined };
  });
  if (ready.length > MOST_TOLD) return 'more';
  if (ready.length < members.length) return 'later';
  const lastEnded = Math.max(record.lastEnded ?? 0, record.number ?? 0);
  await save({ ...NO_BRANCH, lastEnded, rejectedIn: isRejected ? url : undefined });
  return 'more';
}

/** Two faults can conflict by adding lines to one kustomization. A push is never forced, so a branch with only fleetmend's commits is replaced. */
async function isOvertaken({ ports, forge, destination, record, save }: Turn, pull: Pull): Promise<boolean> {
  const isOwn = pull.head === record.ownHead && pull.base === destination.branch;
  const conflictAt = pull.hasConflicts && isOwn ? pull.head : undefined;
  if (conflictAt === record.conflictAt)
    return conflictAt !== undefined && (await forge.head(destination.branch)) !== record.startedAt;
  await save({ conflictAt, ...(conflictAt && { changedAt: Math.max(record.changedAt, ports.now() - MINUTE) }) });
  return false;
}

/** Looks at the pull request, and does the next thing that it needs. */
export async function takeTurn(turn: Turn, isOutdated: boolean): Promise<Progress> {
  const { ports, forge, destination, record, save } = turn;
  const number = record.number ?? (record.branch ? await forge.findPull(record.branch, destination.branch) : undefined);
  if (number !== record.number) await save({ number });
  const pull = number ? await forge.getPull(number) : undefined;
  if (pull && pull.state !== 'open') return end(turn, pull);
  // It was deleted, unless the whole repository is out of sight.
  if (number && !pull && (await headOfBase(turn))) return end(turn, undefined);
  // A note in an open pull request is left over, and says nothing about who closes it next.
  const isClosing = pull?.body.startsWith(CLOSING_NOTE) ? false : undefined;
  if (isClosing !== record.isClosing) await save({ isClosing });
  if (pull && (await isOvertaken(turn, pull)) && !(await membersOf(ports, record.id)).some(await readPauses(ports)))
    return close(turn, pull, CONFLICTS);
  // An edit may come to reach a cluster that must not have it, with no news from any member.
  return isOutdated || (pull && record.edited) ? send(turn, pull) : 'done';
}
