import pMap from 'p-map';
import { collect, describeRef, refOf } from '../../engine/kube';
import { plain } from '../../util/text';
import { HOUR, MINUTE } from '../../util/time';
import { FLEET } from '../alerts/alert';
import { raise } from '../alerts/raise';
import { DeliveryError } from '../errors';
import { readPauses } from '../fleet/pauses';
import type { FileChange, Forge, Pull } from '../forge';
import { applyEvent } from '../incident/apply-event';
import { isAheadOfGit, isInGit, rejectionsOfFix, sentIn, wantedInGit } from '../incident/git-fix';
import type { Incident, PullRequestLink } from '../incident/incident';
import { incidents } from '../incident/stored';
import { type Destination, keyOfDestination } from '../policy/git';
import type { CorePorts } from '../ports';
import { spend } from '../store/allowances';
import { chooseBranch } from './branches';
import { changesIn, type FolderOutcome } from './files';
import type { PullRequest } from './pull-request';
import { bodyOf, CLOSING_NOTE, stemOf, titleOf, withBody, withWarnings } from './text';

/** The most that one turn handles, so that it ends within a function's time. */
const STRIDE = { incidents: 100, folders: 20 };
const CALLS_AT_ONCE = 5;
/** For each repository. Any tenant can cause a denial. */
const OPENED_BY_POLICY_PER_HOUR = 20;
/** How soon the end of a pause is noticed. Looking costs no call to the forge. */
export const PAUSE_CHECK_MS = 30_000;

/** One worker's turn at one pull request. */
interface Turn {
  ports: CorePorts;
  forge: Forge;
  destination: Destination;
  readonly record: PullRequest;
  save(changes: Partial<PullRequest>): Promise<void>;
}

/** `more` goes on at once, `later` in a moment, and `waiting` at the next poll. */
export type Progress = 'done' | 'more' | 'later' | 'waiting';

type Changes = Pick<PullRequestLink, 'state'> & Partial<PullRequestLink>;

const NO_BRANCH = {
  branch: undefined,
  number: undefined,
  startedAt: undefined,
  ownHead: undefined,
  conflictAt: undefined,
  isClosing: undefined,
};

export const membersOf = (ports: CorePorts, id: string): Promise<Incident[]> =>
  collect(incidents.all(ports, `${id.split('-')[0]}-`), (each) => each.pullRequest?.id === id && isInGit(each));

const stateOf = ({ pullRequest }: Incident): string | undefined => pullRequest?.state;
const folderIn = ({ pullRequest }: Incident): string => pullRequest?.folder ?? '';
const foldersOf = (member: Incident): string[] => [member.pullRequest?.formerFolder ?? [], folderIn(member)].flat();

/** A rejected fix is taken out of a pull request even during a pause, so that nobody merges it. */
const hasRejectedFixInGit = (member: Incident): boolean =>
  member.pullRequest?.state === 'open' && rejectionsOfFix(member, sentIn(member)).length > 0;

export async function tell(
  ports: CorePorts,
  members: Incident[],
  changesFor: (member: Incident) => Changes,
): Promise<void> {
  const tellOne = (member: Incident): Promise<unknown> => {
    const id = member.pullRequest?.id ?? '';
    return applyEvent(ports, member.id, { type: 'pullRequestChanged', id, changes: changesFor(member) });
  };
  await pMap(members.slice(0, STRIDE.incidents), tellOne, { concurrency: CALLS_AT_ONCE });
}

/** Tells its incidents that it was merged or closed, and then forgets it. */
async function end({ ports, destination, record, save }: Turn, pull: Pull | undefined): Promise<Progress> {
  // A deleted pull request counts as closed.
  const { state = 'closed', base, body = '' } = pull ?? {};
  const isRejected = state === 'closed' && !(record.isClosing ?? body.startsWith(CLOSING_NOTE));
  const isMergedElsewhere = state === 'merged' && base !== destination.branch;
  const members = (await membersOf(ports, record.id)).filter(
    (each) => stateOf(each) === 'open' || ((isRejected || isMergedElsewhere) && isAheadOfGit(each)),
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
    return wantedInGit(member).manifests.length > 0
      ? { state: 'pending', url: undefined }
      : { state: 'withdrawn', sent: undefined };
  });
  if (ready.length > STRIDE.incidents) return 'more';
  if (ready.length < members.length) return 'later';
  const lastEnded = Math.max(record.lastEnded ?? 0, record.number ?? 0);
  await save({ ...NO_BRANCH, lastEnded, rejectedIn: isRejected ? url : undefined });
  return 'more';
}

async function close({ forge, save }: Turn, { number, body }: Pull, why: string): Promise<Progress> {
  await save({ isClosing: true });
  const note = `${CLOSING_NOTE} ${why}.**`;
  await forge.editPull(number, { body: body.startsWith(note) ? body : `${note}\n\n${body}`, close: true });
  return 'more';
}

/** Two faults' lines in one kustomization conflict. A push is never forced, so a branch that is all fleetmend's is made anew. */
async function isOvertaken({ ports, forge, destination, record, save }: Turn, pull: Pull): Promise<boolean> {
  const isOwn = pull.head === record.ownHead && pull.base === destination.branch;
  const conflictAt = pull.hasConflicts && isOwn ? pull.head : undefined;
  if (conflictAt === record.conflictAt)
    return conflictAt !== undefined && (await forge.head(destination.branch)) !== record.startedAt;
  await save({ conflictAt, ...(conflictAt && { changedAt: Math.max(record.changedAt, ports.now() - MINUTE) }) });
  return false;
}

/** Whether a new pull request may be opened for these. If not, they have been told, or wait. */
async function mayOpen({ ports, record, destination }: Turn, members: Incident[]): Promise<Progress | true> {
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
  return 'waiting';
}

async function commit(
  turn: Turn,
  branch: string,
  lead: Incident,
  files: FileChange[],
  { base, tip }: { base: string; tip?: string },
): Promise<void> {
  const { forge, destination, record, save } = turn;
  const message = `${titleOf(lead)}\n\nFrom fleetmend, for the fault ${lead.fingerprint}.`;
  const startsFrom = tip ? undefined : destination.branch;
  const made = await forge.commit({ branch, parent: tip ?? base, startsFrom, message, files });
  if (tip) await save({ ownHead: made.parent === record.ownHead ? made.id : undefined });
  else await save({ ownHead: made.id, startedAt: made.parent });
}

async function headOfBase({ forge, destination }: Turn): Promise<string> {
  const base = await forge.head(destination.branch);
  if (base) return base;
  throw new DeliveryError(
    'setup',
    `It shows no branch ${destination.branch}. Check the url, the repository and the branch, and that the token may see them.`,
  );
}

/** Tells the incidents that have no pull request yet why they wait, and has the end of the pause looked for. */
async function waitForResume({ ports, save }: Turn, members: Incident[], pull: Pull | undefined): Promise<Progress> {
  if (!members[0]) return 'done';
  const problem = 'It waits for the pause to end.';
  const untold = members.filter((each) => stateOf(each) === 'pending' && each.pullRequest?.problem !== problem);
  await tell(ports, untold, () => ({ state: 'pending', problem, url: pull?.url }));
  await save({ pause: { cluster: members[0].cluster, checkAt: ports.now() + PAUSE_CHECK_MS } });
  return 'waiting';
}

/** Commits the next stride of folders whose incidents have news, and opens or rewrites the pull request. */
async function send(turn: Turn, before: Pull | undefined): Promise<Progress> {
  const { ports, forge, destination, record, save } = turn;
  const all = await membersOf(ports, record.id);
  const [lead, ...others] = all.filter(isAheadOfGit);
  if (!lead) return 'done';
  const { branch, number } = record.branch
    ? { branch: record.branch }
    : await chooseBranch(forge, destination.branch, record, [lead, ...others]);
  if (number) return save({ branch, number, rejectedIn: undefined }).then(() => 'more');

  const isPaused = await readPauses(ports);
  const mustWait = (each: Incident): boolean =>
    isPaused(each) && wantedInGit(each).manifests.length > 0 && !hasRejectedFixInGit(each);
  const paused = [lead, ...others].filter(mustWait);
  const active = [lead, ...others].filter((each) => !paused.includes(each));
  // A paused cluster can join an open pull request that holds its fix already, because that writes nothing.
  const ahead = before ? [...active, ...paused] : active;
  if (ahead.length === 0) return waitForResume(turn, paused, before);
  const isHeld = (member: Incident): boolean =>
    (stateOf(member) === 'open' || ahead.includes(member)) && wantedInGit(member).manifests.length > 0;
  const held = all.filter(isHeld);
  if (before && held.length === 0 && before.head === record.ownHead)
    return close(turn, before, 'its fix was rejected or undone');
  const permit = record.branch || held.length === 0 || (await mayOpen(turn, ahead));
  if (permit === 'later' || permit === 'more' || permit === 'waiting') return permit;
  if (!record.branch) await save({ branch, rejectedIn: undefined });

  const [base, tip] = [await headOfBase(turn), await forge.head(branch)];
  const folders = [...new Set(ahead.flatMap(foldersOf))].slice(0, STRIDE.folders);
  const outcomeIn = async (folder: string): Promise<[string, FolderOutcome]> => {
    const objects = held.filter((each) => folderIn(each) === folder).flatMap((each) => wantedInGit(each).manifests);
    const manifests = [...new Map(objects.map((each) => [describeRef(refOf(each)), each])).values()];
    const wasSent = all.some(
      (each) => (each.pullRequest?.formerFolder ?? folderIn(each)) === folder && stateOf(each) === 'open',
    );
    return [folder, await changesIn(forge, { folder, stem: stemOf(lead), manifests, wasSent, base, tip })];
  };
  const outcomes = new Map(await pMap(folders, outcomeIn, { concurrency: CALLS_AT_ONCE }));
  // Nothing is written in a paused cluster's folders, unless a rejected fix has to come out of them.
  const urgent = ahead.filter(hasRejectedFixInGit).flatMap(foldersOf);
  for (const pair of before ? paused.map(foldersOf) : [])
    if (pair.some((folder) => outcomes.get(folder)?.files.length && !urgent.includes(folder)))
      for (const folder of pair) outcomes.delete(folder);
  const served = ahead.filter((each) => foldersOf(each).every((folder) => outcomes.has(folder)));
  if (served.length === 0) return waitForResume(turn, paused, before);
  const files = [...outcomes.values()].flatMap((outcome) => outcome.files);
  if (files.length > 0) await commit(turn, branch, lead, files, { base, tip });

  const shown = held.flatMap((each) => {
    const { state = stateOf(each), problem = each.pullRequest?.problem } = outcomes.get(folderIn(each)) ?? {};
    return state === 'open' && each.pullRequest ? { ...each, pullRequest: { ...each.pullRequest, problem } } : [];
  });
  const body = bodyOf(shown);
  if (!before && shown.length > 0)
    await save({ number: await forge.openPull({ branch, base: destination.branch, title: titleOf(lead), body }) });
  const pull = turn.record.number ? await forge.getPull(turn.record.number) : undefined;
  // If it ended meanwhile, the commit came too late to be part of it.
  if (turn.record.number && pull?.state !== 'open') return 'more';
  const stranded = ahead.filter((each) => !held.includes(each) && outcomes.get(folderIn(each))?.problem);
  const isDescribed = shown.length > 0 || stranded.length === 0;
  const rewritten = pull && withWarnings(isDescribed ? withBody(pull.body, body) : pull.body, stranded);
  const mayEdit = before && served.some((each) => active.includes(each));
  if (pull && mayEdit && rewritten && rewritten !== pull.body) await forge.editPull(pull.number, { body: rewritten });
  if (!pull) await save(NO_BRANCH);

  await tell(ports, served, (member) => {
    const { state = 'refused', problem } = outcomes.get(folderIn(member)) ?? {};
    const sent = wantedInGit(member).manifests;
    const told = { problem, formerFolder: undefined, ...(pull && { branch }) };
    if (sent.length === 0) return { ...told, state: 'withdrawn', sent: undefined };
    const url = state === 'open' ? pull?.url : state === 'merged' ? member.pullRequest?.url : undefined;
    return { ...told, state, sent, url };
  });
  return 'more';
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
    return close(turn, pull, 'it came to have conflicts. A new pull request takes its place');
  return isOutdated ? send(turn, pull) : 'done';
}
