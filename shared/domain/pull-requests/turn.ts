import pMap from 'p-map';
import { collect, describeRef, refOf } from '../../engine/kube';
import { distinct } from '../../util/text';
import { HOUR, MINUTE } from '../../util/time';
import { FLEET } from '../alerts/alert';
import { raise } from '../alerts/raise';
import { DeliveryError } from '../errors';
import type { FileChange, Forge, Pull } from '../forge';
import { applyEvent } from '../incident/apply-event';
import { isAheadOfGit, isInGit, wantedInGit } from '../incident/git-fix';
import type { Incident, PullRequestLink } from '../incident/incident';
import { incidents } from '../incident/stored';
import type { Destination } from '../policy/git';
import { keyOfDestination } from '../policy/git';
import type { CorePorts } from '../ports';
import { spend } from '../store/allowances';
import type { FolderOutcome } from './files';
import { changesIn } from './files';
import type { PullRequest } from './pull-request';
import { bodyOf, newBranchFor, stemOf, titleOf, withBody, withWarnings } from './text';

/** The most that one turn handles, so that it ends within a function's time. */
const STRIDE = { incidents: 100, folders: 20 };
const CALLS_AT_ONCE = 5;
/** For each repository. Any tenant can cause a denial. */
const OPENED_BY_POLICY_PER_HOUR = 20;

/** One worker's turn at one pull request. */
interface Turn {
  ports: CorePorts;
  forge: Forge;
  destination: Destination;
  readonly record: PullRequest;
  save(changes: Partial<PullRequest>): Promise<void>;
}

/** `more` goes on at once, and `later` after a pause. */
export type Progress = 'done' | 'more' | 'later';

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

export async function tell(
  ports: CorePorts,
  members: Incident[],
  changesFor: (member: Incident) => Changes,
): Promise<void> {
  const tellOne = (member: Incident): Promise<unknown> => {
    const event = {
      type: 'pullRequestChanged',
      id: member.pullRequest?.id ?? '',
      changes: changesFor(member),
    } as const;
    return applyEvent(ports, member.id, event);
  };
  await pMap(members.slice(0, STRIDE.incidents), tellOne, { concurrency: CALLS_AT_ONCE });
}

/** Tells its incidents that it was merged or closed, and then forgets it. */
async function end(
  { ports, record, save }: Turn,
  { state, url: given }: Pick<Pull, 'state'> & Partial<Pull>,
): Promise<Progress> {
  const isRejected = state === 'closed' && !record.isClosing;
  const members = (await membersOf(ports, record.id)).filter(
    (each) => stateOf(each) === 'open' || (isRejected && stateOf(each) === 'pending'),
  );
  const url = given ?? members.find(({ pullRequest }) => pullRequest?.url)?.pullRequest?.url;
  // A No waits for a run to end.
  const ready = members.filter((each) => !isRejected || each.state !== 'repairing');
  await tell(ports, ready, (member) => {
    if (state === 'merged' || isRejected) return { state, url };
    return wantedInGit(member).length > 0
      ? { state: 'pending', url: undefined }
      : { state: 'withdrawn', sent: undefined };
  });
  if (ready.length > STRIDE.incidents) return 'more';
  if (ready.length < members.length) return 'later';
  await save({ ...NO_BRANCH, rejectedIn: isRejected ? url : undefined });
  return 'more';
}

async function close({ forge, save }: Turn, { number, body }: Pull, why: string): Promise<Progress> {
  await save({ isClosing: true });
  const note = `**fleetmend closed this, because ${why}.**`;
  await forge.editPull(number, { body: body.startsWith(note) ? body : `${note}\n\n${body}`, close: true });
  return 'more';
}

/** Two faults' lines in one kustomization conflict. A push is never forced, so a branch that is all fleetmend's is made anew. */
async function isOvertaken({ ports, forge, destination, record, save }: Turn, pull: Pull): Promise<boolean> {
  const conflictAt = pull.hasConflicts && pull.head === record.ownHead ? pull.head : undefined;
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
  await raise(
    ports,
    { name: 'budget', cluster: FLEET, variant: id },
    { summary, advice: 'Further ones wait. Look for one workload that is denied in many ways.' },
    HOUR,
  );
  return 'later';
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
  const made = await forge.commit({
    branch,
    parent: tip ?? base,
    startsFrom: tip ? undefined : destination.branch,
    message,
    files,
  });
  await save(
    tip
      ? { ownHead: made.parent === record.ownHead ? made.id : undefined }
      : { ownHead: made.id, startedAt: made.parent },
  );
}

async function headOfBase({ forge, destination }: Turn): Promise<string> {
  const base = await forge.head(destination.branch);
  if (base) return base;
  throw new DeliveryError(
    'setup',
    `It shows no branch ${destination.branch}. Check the url, the repository and the branch, and that the token may see them.`,
  );
}

/** Commits the next stride of folders whose incidents have news, and opens or rewrites the pull request. */
async function send(turn: Turn, before: Pull | undefined): Promise<Progress> {
  const { ports, forge, destination, record, save } = turn;
  const all = await membersOf(ports, record.id);
  const ahead = all.filter(isAheadOfGit);
  const [lead] = ahead;
  if (!lead) return 'done';
  const isHeld = (member: Incident): boolean =>
    (stateOf(member) === 'open' || ahead.includes(member)) && wantedInGit(member).length > 0;
  const held = all.filter(isHeld);
  if (before && held.length === 0 && before.head === record.ownHead)
    return close(turn, before, 'its fix was rejected or undone');
  const permit = record.branch || held.length === 0 || (await mayOpen(turn, ahead));
  if (permit === 'later' || permit === 'more') return permit;
  const branch = record.branch ?? newBranchFor(lead);
  if (!record.branch) await save({ branch, rejectedIn: undefined });

  const [base, tip] = [await headOfBase(turn), await forge.head(branch)];
  const folders = [
    ...new Set(ahead.flatMap((each) => [each.pullRequest?.formerFolder ?? [], folderIn(each)].flat())),
  ].slice(0, STRIDE.folders);
  const outcomeIn = async (folder: string): Promise<[string, FolderOutcome]> => {
    const objects = held.filter((each) => folderIn(each) === folder).flatMap(wantedInGit);
    const manifests = [...new Map(objects.map((each) => [describeRef(refOf(each)), each])).values()];
    const wasSent = all.some(
      (each) => (each.pullRequest?.formerFolder ?? folderIn(each)) === folder && stateOf(each) === 'open',
    );
    return [folder, await changesIn(forge, { folder, stem: stemOf(lead), manifests, wasSent, base, tip })];
  };
  const outcomes = new Map(await pMap(folders, outcomeIn, { concurrency: CALLS_AT_ONCE }));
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
  if (pull && before && rewritten && rewritten !== pull.body) await forge.editPull(pull.number, { body: rewritten });
  if (!pull) await save(NO_BRANCH);

  await tell(
    ports,
    ahead.filter((each) => outcomes.has(folderIn(each))),
    (member) => {
      const { state = 'refused', problem } = outcomes.get(folderIn(member)) ?? {};
      const sent = wantedInGit(member);
      const told = { problem, formerFolder: undefined, ...(pull && { branch }) };
      if (sent.length === 0) return { ...told, state: 'withdrawn', sent: undefined };
      return {
        ...{ ...told, state, sent },
        url: state === 'open' ? pull?.url : state === 'merged' ? member.pullRequest?.url : undefined,
      };
    },
  );
  return 'more';
}

/** One that was closed may have been reopened, and a repository may have been renamed with its pull requests. */
async function takeUpEarlier({ ports, forge, destination, record, save }: Turn): Promise<void> {
  const waiting = (await membersOf(ports, record.id)).filter((each) => stateOf(each) === 'pending');
  for (const branch of distinct(waiting.flatMap(({ pullRequest }) => pullRequest?.branch ?? [])).slice(
    0,
    CALLS_AT_ONCE,
  )) {
    const number = await forge.findPull(branch, destination.branch);
    if (number && (await forge.getPull(number))?.state === 'open')
      return save({ branch, number, rejectedIn: undefined });
  }
}

/** Looks at the pull request, and does the next thing that it needs. */
export async function takeTurn(turn: Turn, isOutdated: boolean): Promise<Progress> {
  if (isOutdated && !turn.record.branch) await takeUpEarlier(turn);
  const { forge, destination, record, save } = turn;
  const number = record.number ?? (record.branch ? await forge.findPull(record.branch, destination.branch) : undefined);
  if (number !== record.number) await save({ number });
  const pull = number ? await forge.getPull(number) : undefined;
  if (pull && pull.state !== 'open') return end(turn, pull);
  // It was deleted, unless the whole repository is out of sight.
  if (number && !pull && (await headOfBase(turn))) return end(turn, { state: 'closed' });
  if (record.isClosing) await save({ isClosing: undefined });
  if (pull && (await isOvertaken(turn, pull)))
    return close(turn, pull, 'it came to have conflicts. A new pull request takes its place');
  return isOutdated ? send(turn, pull) : 'done';
}
