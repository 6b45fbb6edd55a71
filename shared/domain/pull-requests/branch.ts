import type { FileChange, Forge } from '../forge';
import { headOfBase, type Turn } from './turn';

/** A pull request's branch, as one turn sees it. */
export interface Branch {
  name: string;
  /** The last commits of the branch that it goes into, and of its own if that exists. */
  base: string;
  tip?: string;
  /** It asks the forge once for each file. */
  read: Forge['read'];
  linksIn: Forge['linksIn'];
}

/** What a branch should have at one path. It is the same for a file that is added and one that is edited. */
export interface WantedFile {
  path: string;
  /** Unset if there should be no file. */
  text?: string;
  mode?: string;
  /** Whether what the branch has there now is free of any person's work. */
  isOwn(current: { text?: string } | undefined): boolean | Promise<boolean>;
}

export async function branchNamed(turn: Turn, name: string): Promise<Branch> {
  const { forge } = turn;
  const files = new Map<string, ReturnType<Forge['read']>>();
  return {
    ...{ name, base: await headOfBase(turn), tip: await forge.head(name), linksIn: forge.linksIn },
    read(path, commit) {
      const file = files.get(`${commit} ${path}`) ?? forge.read(path, commit);
      files.set(`${commit} ${path}`, file);
      return file;
    },
  };
}

export const currentFile = ({ read, tip, base }: Branch, path: string): ReturnType<Forge['read']> =>
  read(path, tip ?? base);

/** What to commit so that the branch has a file as it is wanted. Nothing if that would overwrite a person's work. */
export async function changesFor(branch: Branch, wanted: WantedFile): Promise<FileChange[] | undefined> {
  const { path, text, mode } = wanted;
  const current = await currentFile(branch, path);
  if (text === undefined ? !current : current?.text === text) return [];
  return (await wanted.isOwn(current)) ? [{ path, text, mode, version: current?.version }] : undefined;
}

export const leftAlone = (path: string, isWanted: boolean): string =>
  `Someone has changed ${path} in the pull request, so fleetmend leaves it alone, and ${isWanted ? 'it lacks the latest changes to the fix' : 'it still holds the fix. Close the pull request, or take the fix out of that file'}.`;

/** Gives the id of the new commit. */
export async function commit(turn: Turn, branch: Branch, message: string, files: FileChange[]): Promise<string> {
  const { forge, destination, record, save } = turn;
  const { name, base, tip } = branch;
  const startsFrom = tip ? undefined : destination.branch;
  const made = await forge.commit({ branch: name, parent: tip ?? base, startsFrom, message, files });
  if (tip) await save({ ownHead: made.parent === record.ownHead ? made.id : undefined });
  else await save({ ownHead: made.id, startedAt: made.parent });
  return made.id;
}
