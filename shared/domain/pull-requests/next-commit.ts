import pMap from 'p-map';
import { describeRef, refOf } from '../../engine/kube';
import { objectsAddedBy } from '../../engine/patches/addition';
import { distinct, some } from '../../util/text';
import { joined } from '../../util/words';
import type { Pull } from '../forge';
import type { Incident } from '../incident/incident';
import { changesIn, type FolderOutcome } from './added-files';
import type { Branch } from './branch';
import { changesToFile, type FileOutcome } from './edited-files';
import { CALLS_AT_ONCE, folderIn, hasRejectedFixInGit, isOpen, type LinkChanges } from './members';
import { filesOf, type Placements } from './placements';
import type { PullRequest } from './pull-request';

/** The most folders, and the most edited files, that one turn handles, so that it ends within a function's time. */
const MOST = 20;

/** What a turn knows before it writes. */
export interface Situation {
  record: PullRequest;
  branch: Branch;
  pull?: Pull;
  /** The name of the fault's added files, without its ending. */
  stem: string;
  members: Incident[];
  placements: Placements;
  /** The members that the branch is behind for. Those that must wait for a pause to end come last. */
  ahead: Incident[];
  paused: Incident[];
}

/** What one commit does. */
export interface NextCommit {
  folders: Map<string, FolderOutcome>;
  files: Map<string, FileOutcome>;
  /** The members whose folders and files are all among those. */
  served: Incident[];
}

function hasAddedFile(member: Incident): boolean {
  const { files, sentEdits = [] } = member.pullRequest ?? {};
  return isOpen(member) && (!files || objectsAddedBy(sentEdits).length > 0);
}

function foldersFor({ placements }: Situation, member: Incident): string[] {
  const isUsed = placements.of.get(member.id)?.manifests.length !== 0 || hasAddedFile(member);
  return isUsed ? [member.pullRequest?.formerFolder ?? [], folderIn(member)].flat() : [];
}

const filesFor = ({ placements }: Situation, member: Incident): string[] => [
  ...((isOpen(member) && member.pullRequest?.files) || []),
  ...filesOf(placements.of.get(member.id)),
];

function outcomeIn({ branch, stem, members, placements }: Situation, folder: string): Promise<FolderOutcome> {
  const objects = members.flatMap((each) => (folderIn(each) === folder && placements.of.get(each.id)?.manifests) || []);
  const manifests = [...new Map(objects.map((each) => [describeRef(refOf(each)), each])).values()];
  const wasSent = members.some(
    (each) => (each.pullRequest?.formerFolder ?? folderIn(each)) === folder && hasAddedFile(each),
  );
  return changesIn(branch, { folder, stem, manifests, wasSent });
}

async function outcomesOf<T>(paths: string[], work: (path: string) => Promise<T>): Promise<Map<string, T>> {
  const one = async (path: string): Promise<[string, T]> => [path, await work(path)];
  return new Map(await pMap(paths, one, { concurrency: CALLS_AT_ONCE }));
}

/** Works out the next commit. It writes nothing. */
export async function planNextCommit(situation: Situation): Promise<NextCommit> {
  const { record, pull, placements, ahead, paused } = situation;
  const wanted = new Set([...placements.of.values()].flatMap(filesOf));
  const edited = record.edited?.map(({ path }) => path) ?? [];
  const unwanted = edited.filter((path) => !wanted.has(path)).slice(0, MOST);
  // A turn that was cut off may have committed an edit for a member that has since dropped out.
  const unsure = paused.length === 0 && ahead.some((each) => !placements.of.has(each.id)) ? edited.slice(0, MOST) : [];
  const least = Math.max(MOST, ...ahead.slice(0, 1).map((each) => filesFor(situation, each).length));
  const paths = distinct(ahead.flatMap((each) => filesFor(situation, each))).slice(0, least);
  const files = await outcomesOf(distinct([...unwanted, ...unsure, ...paths]), (path) =>
    changesToFile(situation, placements, path),
  );
  const folders = await outcomesOf(
    distinct(ahead.flatMap((each) => foldersFor(situation, each))).slice(0, MOST),
    (folder) => outcomeIn(situation, folder),
  );

  // Nothing is written for a paused cluster, unless a rejected fix has to come out.
  const rejecting = ahead.filter(hasRejectedFixInGit);
  const urgent = {
    folders: rejecting.flatMap((each) => foldersFor(situation, each)),
    files: [...unwanted, ...rejecting.flatMap((each) => filesFor(situation, each))],
  };
  for (const member of pull ? paused : []) {
    const itsFolders = foldersFor(situation, member).filter((each) => !urgent.folders.includes(each));
    const itsFiles = filesFor(situation, member).filter((each) => !urgent.files.includes(each));
    const outcomes = [...itsFolders.map((each) => folders.get(each)), ...itsFiles.map((each) => files.get(each))];
    if (!outcomes.some((each) => each?.files.length)) continue;
    for (const each of itsFolders) folders.delete(each);
    for (const each of itsFiles) files.delete(each);
  }
  const served = ahead.filter(
    (member) =>
      foldersFor(situation, member).every((each) => folders.has(each)) &&
      filesFor(situation, member).every((each) => files.has(each)),
  );
  return { folders, files, served };
}

/** Where a member stands once the next commit is made. */
export function standingOf(
  situation: Situation,
  next: NextCommit,
  member: Incident,
): Pick<LinkChanges, 'state' | 'problem'> {
  const placement = situation.placements.of.get(member.id);
  const folder = foldersFor(situation, member).length > 0 ? next.folders.get(folderIn(member)) : undefined;
  const inFile = filesFor(situation, member)
    .map((each) => next.files.get(each)?.problem)
    .find(Boolean);
  const problem = inFile ?? folder?.problem;
  if (!placement) return { state: 'withdrawn', problem };
  const { sites, manifests, madeIn = [], doubt } = placement;
  if (sites.length > 0) return { state: 'open', problem };
  if (manifests.length > 0 && folder?.state !== 'refused') return { state: folder?.state ?? 'refused', problem };
  if (!doubt && manifests.length > 0) return { state: 'refused', problem };
  if (!doubt) {
    const there = `The repository has it already, in ${some(madeIn)}. If the fault goes on, check that this is applied to the cluster.`;
    return { state: 'merged', problem: there };
  }
  const advice = `"fleetmend incident fix ${member.id} --write FOLDER" can make the edit in a checkout, and prove it.`;
  return { state: 'refused', problem: joined(problem, 'fleetmend has edited nothing.', doubt.message, advice) };
}
