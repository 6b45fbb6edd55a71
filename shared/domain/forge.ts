export interface Repository {
  provider: 'github' | 'gitlab' | 'gitea' | 'forgejo';
  url: string;
  name: string;
  /** The variable that holds its token, or its App's private key. */
  variable: string;
  appId?: number;
}

interface RepositoryFile {
  /** Unset for a folder, or a file that is not UTF-8. For a link, GitHub gives the text of its target. */
  text?: string;
  /** What the forge wants to be told when the file is changed, so that it can refuse if someone else came first. */
  version: string;
}

/** Anything in a commit but a folder. Git's mode tells a file from a link or a submodule. */
export interface ListedFile {
  path: string;
  mode: string;
  /** Git's id of its content. */
  id: string;
  /** GitLab does not give it. */
  size?: number;
}

/** With no `text` the file is deleted, and with no `version` it must be new. */
export interface FileChange {
  path: string;
  text?: string;
  version?: string;
  /** As it was listed, so that it stays the same. */
  mode?: string;
}

interface Commit {
  branch: string;
  parent: string;
  /** Set if the branch is new: the one that it starts from. */
  startsFrom?: string;
  message: string;
  files: FileChange[];
}

export interface Pull {
  number: number;
  url: string;
  state: 'open' | 'merged' | 'closed';
  /** The branch that it goes into. A person can change that. */
  base: string;
  head: string;
  body: string;
  hasConflicts: boolean;
}

/** One repository. Each call is tried once, and rejects with a `DeliveryError`. None ever forces a push. */
export interface Forge {
  /** The last commit of a branch, if there is such a branch. */
  head(branch: string): Promise<string | undefined>;
  /** Every file of a commit. Nothing if there are too many, because a part of the list would mislead. */
  list(commit: string): Promise<ListedFile[] | undefined>;
  read(path: string, commit: string): Promise<RepositoryFile | undefined>;
  /** The names of the symbolic links in a folder. Nothing if the commit has no folder at that path. */
  linksIn(folder: string, commit: string): Promise<string[] | undefined>;
  commit(commit: Commit): Promise<{ id: string; parent?: string }>;
  /** The number of a branch's pull request, in any state and never from a fork. Only Gitea needs it to go into `base`. */
  findPull(branch: string, base: string): Promise<number | undefined>;
  /** Nothing if it has been deleted. */
  getPull(number: number): Promise<Pull | undefined>;
  openPull(pull: { branch: string; base: string; title: string; body: string }): Promise<number>;
  editPull(number: number, changes: { body: string; close?: boolean }): Promise<void>;
}
