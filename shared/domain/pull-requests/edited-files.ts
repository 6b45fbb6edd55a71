import { Doubt, orDoubt } from '../../editor/certain/doubt';
import { editedTexts, fitsOlderText } from '../../editor/certain/edited-texts';
import { Repository } from '../../editor/certain/repository';
import type { FileChange, Pull } from '../forge';
import { type Branch, changesFor, currentFile, leftAlone } from './branch';
import type { Placements } from './placements';
import type { EditedFile, PullRequest } from './pull-request';

export interface FileOutcome {
  files: FileChange[];
  problem?: string;
  /** Set if the base has changed the very field since the branch began. */
  isOvertaken?: boolean;
  /** What the record should keep about the file. Nothing once the branch has no edit there. */
  kept?: EditedFile;
}

const COMMITS = /<!-- fleetmend:commits (\w{40,64}) (\w{40,64}) -->/;

/**
 * A line for the description. It names the commit that the branch began at, and the last one up to which all are
 * fleetmend's. A restored back end tells its own edits from a person's by these.
 */
export const commitsNote = ({ startedAt, ownHead }: PullRequest, pull: Pull | undefined): string | undefined =>
  startedAt && ownHead ? `<!-- fleetmend:commits ${startedAt} ${ownHead} -->` : COMMITS.exec(pull?.body ?? '')?.[0];

/** What to commit so that a file has the edits of every member that wants one there, and no others. */
export async function changesToFile(
  { branch, record, pull }: { branch: Branch; record: PullRequest; pull?: Pull },
  { of, snapshot }: Placements,
  path: string,
): Promise<FileOutcome> {
  const textAt = async (commit?: string): Promise<string | undefined> =>
    commit ? (await branch.read(path, commit))?.text : undefined;
  // If the first commit failed, there is no branch, and the base may have moved on.
  const known = branch.tip ? record.edited?.find((each) => each.path === path) : undefined;
  const [, noted, lastOwn] = COMMITS.exec(pull?.body ?? '') ?? [];
  const current = (await currentFile(branch, path))?.text;
  // An edit starts from the text that the branch began with, or the pull request would show the base's changes too.
  const isAsInBase = !known && current === (await textAt(branch.base));
  const from = known?.from ?? (isAsInBase ? branch.base : (record.startedAt ?? noted ?? branch.base));
  const original = await textAt(from);

  const sites = [...of.values()].flatMap((each) => each.sites).filter((site) => site.path === path);
  const fits =
    original !== undefined && sites.every((site) => snapshot && fitsOlderText(snapshot.repository, site, original));
  const edited = fits && orDoubt(() => editedTexts(new Repository(new Map([[path, original]])), sites));
  if (!edited || edited instanceof Doubt) {
    const problem = `${path} has changed since this pull request began, so it lacks the latest changes to the fix.`;
    return { files: [], problem, isOvertaken: true, kept: known };
  }
  const files = await changesFor(branch, {
    ...{ path, text: edited.get(path) ?? original, mode: snapshot?.modeOf(path) },
    isOwn: async () =>
      current !== undefined &&
      (known?.own ? current === (await textAt(known.own)) : [original, await textAt(lastOwn)].includes(current)),
  });
  if (!files) return { files: [], problem: leftAlone(path, sites.length > 0), kept: known };
  const own = files.length > 0 ? known?.own : branch.tip;
  return { files, kept: sites.length > 0 ? { path, from, own } : undefined };
}

/** The record's list of edited files, once these outcomes are committed as `made`, or while they are about to be. */
export function editedAfter(
  record: PullRequest,
  outcomes: Map<string, FileOutcome>,
  made?: string,
): EditedFile[] | undefined {
  const isDone = ({ path }: EditedFile): boolean => {
    const outcome = outcomes.get(path);
    return outcome !== undefined && (outcome.kept !== undefined || outcome.files.length === 0 || made !== undefined);
  };
  const all = [
    ...(record.edited ?? []).filter((each) => !isDone(each)),
    ...[...outcomes.values()].flatMap(({ kept, files }) =>
      kept ? { ...kept, own: (files[0] && made) ?? kept.own } : [],
    ),
  ];
  return all.length > 0 ? all : undefined;
}
