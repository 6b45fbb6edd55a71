import { isEmpty, NO_FIX } from '../../engine/patches/addition';
import { canonical } from '../../util/text';
import { readPauses } from '../fleet/pauses';
import type { Pull } from '../forge';
import { asSent, isAheadOfGit, wantedInGit } from '../incident/git-fix';
import type { Incident } from '../incident/incident';
import { branchNamed, commit } from './branch';
import { chooseBranch } from './branches';
import { commitsNote, editedAfter } from './edited-files';
import { hasRejectedFixInGit, isOpen, type LinkChanges, membersOf, tell } from './members';
import { type NextCommit, planNextCommit, type Situation, standingOf } from './next-commit';
import { filesOf, hasOtherEdit, placeFixes } from './placements';
import { bodyOf, type Shown, stemOf, titleOf, withBody, withWarnings } from './text';
import { CONFLICTS, close, NO_BRANCH, type Progress, type Turn } from './turn';
import { mayOpen, recallRefused, waitForResume, waitsForReports } from './waiting';

const wantsSomething = (member: Incident): boolean => !isEmpty(wantedInGit(member));

async function makeCommit(turn: Turn, { branch }: Situation, next: NextCommit, message: string): Promise<void> {
  async function keep(made?: string): Promise<void> {
    const edited = editedAfter(turn.record, next.files, made);
    if (canonical(edited) !== canonical(turn.record.edited)) await turn.save({ edited });
  }
  // The paths are stored first, so that a turn which is cut off leaves no edit that the next does not know of.
  await keep();
  const files = [...next.folders.values(), ...next.files.values()].flatMap((outcome) => outcome.files);
  if (files.length > 0) await keep(await commit(turn, branch, message, files));
}

/** The members whose fixes the branch holds, once the next commit is made. */
const shownIn = (situation: Situation, next: NextCommit): Shown[] =>
  situation.members.flatMap((member) => {
    const placement = situation.placements.of.get(member.id);
    const standing = next.served.includes(member) ? standingOf(situation, next, member) : member.pullRequest;
    return placement && standing?.state === 'open' ? { member, placement, problem: standing.problem } : [];
  });

/** The clusters that must not get a fix which is still in the branch, because a person has changed its file. */
const clustersWithStuckFix = (situation: Situation, next: NextCommit): string[] =>
  next.served.flatMap((member) => {
    const placement = situation.placements.of.get(member.id);
    if (!placement) return standingOf(situation, next, member).problem ? member.cluster : [];
    const isStuck = member.pullRequest?.files?.some((path) => next.files.get(path)?.problem);
    return (isStuck && placement.objector) || [];
  });

function linkOf(situation: Situation, next: NextCommit, member: Incident, pull: Pull | undefined): LinkChanges {
  const { state, problem } = standingOf(situation, next, member);
  const placement = situation.placements.of.get(member.id);
  const isEdited = state === 'open' && placement?.diff !== undefined;
  const urls = { open: pull?.url, refused: undefined };
  return {
    ...{ state, problem, formerFolder: undefined, ...(pull && { branch: situation.branch.name }) },
    ...asSent(placement?.fix ?? NO_FIX),
    ...(isEdited ? { files: filesOf(placement), diff: placement.diff } : { files: undefined, diff: undefined }),
    url: state === 'open' || state === 'refused' ? urls[state] : member.pullRequest?.url,
  };
}

/** Makes the next commit, opens or rewrites the pull request, and tells the members that were served. */
async function publish(
  turn: Turn,
  situation: Situation,
  next: NextCommit,
  lead: Incident,
  isAnyPaused: boolean,
): Promise<Progress> {
  const { ports, forge, destination, save } = turn;
  const { branch, pull: before, paused } = situation;
  const shown = shownIn(situation, next);
  const title = titleOf(lead, shown[0]?.placement);
  await makeCommit(turn, situation, next, `${title}\n\nFrom fleetmend, for the fault ${lead.fingerprint}.`);
  if (next.served.length === 0 && isAnyPaused) return waitForResume(turn, paused, before);

  const body = bodyOf(shown, turn.record.edited && commitsNote(turn.record, before));
  if (!before && shown.length > 0)
    await save({ number: await forge.openPull({ branch: branch.name, base: destination.branch, title, body }) });
  const pull = turn.record.number ? await forge.getPull(turn.record.number) : undefined;
  // If it ended meanwhile, the commit came too late to be part of it.
  if (turn.record.number && pull?.state !== 'open') return 'more';
  const stuck = clustersWithStuckFix(situation, next);
  const isDescribed = shown.length > 0 || stuck.length === 0;
  const rewritten = pull && withWarnings(isDescribed ? withBody(pull.body, body) : pull.body, stuck);
  const mayRewrite = before && (!isAnyPaused || next.served.some((each) => !paused.includes(each)));
  if (pull && mayRewrite && rewritten && rewritten !== pull.body)
    await forge.editPull(pull.number, { body: rewritten });
  if (!pull) await save(NO_BRANCH);

  await tell(ports, next.served, (member) => linkOf(situation, next, member, pull));
  if (pull && !before) await recallRefused(turn, situation.placements);
  return next.served.length > 0 ? 'more' : 'done';
}

/** Brings the branch one commit nearer to what its members want. `pull` is its pull request, if that is open. */
export async function send(turn: Turn, pull: Pull | undefined): Promise<Progress> {
  const { ports, forge, destination, record, save } = turn;
  const members = await membersOf(ports, record.id);
  const news = members.filter(isAheadOfGit);
  const lead = news[0] ?? (pull && record.edited && members.find(isOpen));
  if (!lead) return 'done';
  const { branch: name, number } = record.branch
    ? { branch: record.branch }
    : await chooseBranch(forge, destination.branch, record, [lead, ...news]);
  if (number) return save({ branch: name, number, rejectedIn: undefined }).then(() => 'more');

  const isPaused = await readPauses(ports);
  const mustWait = (each: Incident): boolean => isPaused(each) && wantsSomething(each) && !hasRejectedFixInGit(each);
  // A paused cluster can join an open pull request that holds its fix already, because that writes nothing.
  const joining = pull ? news : news.filter((each) => !mustWait(each));
  if (!pull && joining.length === 0) return waitForResume(turn, news, pull);
  const held = members.filter((each) => (isOpen(each) || joining.includes(each)) && wantsSomething(each));
  const own = pull?.head === record.ownHead ? pull : undefined;
  if (own && held.length === 0) return close(turn, own, 'its fix was rejected or undone');
  const permit = Boolean(record.branch) || held.length === 0 || (await mayOpen(turn, joining));
  if (permit !== true) return permit;
  if (!record.branch) await save({ branch: name, rejectedIn: undefined });

  const branch = await branchNamed(turn, name);
  const placements = await placeFixes(turn, branch.base, held);
  if (!placements) return 'more';
  const isUseful = [...placements.of.values()].some(({ sites, manifests }) => sites.length + manifests.length > 0);
  if (own && !isUseful) return close(turn, own, 'it has nothing left that it may change');
  if (!pull && !isUseful && (await waitsForReports(turn, held, placements))) return 'waiting';
  const behind = [...joining, ...held.filter((each) => !joining.includes(each) && hasOtherEdit(each, placements))];
  const paused = behind.filter(mustWait);
  const ahead = [...behind.filter((each) => !paused.includes(each)), ...paused];
  const situation = { record: turn.record, branch, pull, stem: stemOf(lead), members, placements, ahead, paused };
  const next = await planNextCommit(situation);
  const isAnyPaused = members.some(isPaused);
  if (own && !isAnyPaused && [...next.files.values()].some(({ isOvertaken }) => isOvertaken))
    return close(turn, own, CONFLICTS);
  return publish(turn, situation, next, lead, isAnyPaused);
}
