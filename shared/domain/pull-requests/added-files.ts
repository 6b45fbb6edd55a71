import { posix } from 'node:path';
import pMap from 'p-map';
import { parseAllDocuments } from 'yaml';
import { KUSTOMIZATION_NAMES } from '../../editor/kustomize-names';
import { describeRef, type Manifest, refOf } from '../../engine/kube';
import { yamlOf } from '../../engine/repairs/fix-yaml';
import { digest } from '../../util/text';
import { joined, type Words } from '../../util/words';
import type { FileChange } from '../forge';
import { type Branch, changesFor, currentFile, leftAlone } from './branch';
import { checkFolder } from './folder';
import { filesListedIn, howItAlters, withResource } from './kustomization';

/** How many of a fault's files one folder may gather, through as many merged pull requests. */
const MAX_FILES = 30;
const HEADER = /^# Added by fleetmend\. It leaves this file alone once anyone has changed it\. \((\w+)\)\n/;

/** What one folder of a pull request should hold. */
interface FolderWish {
  folder: string;
  /** The file's name, without its ending. */
  stem: string;
  manifests: Manifest[];
  /** Whether the branch has been given a file here. */
  wasSent: boolean;
}

export interface FolderOutcome {
  state: 'open' | 'merged' | 'withdrawn' | 'refused';
  files: FileChange[];
  problem?: Words;
}

/** The checksum tells a file that is still as fleetmend wrote it, with no record needed. */
function fileOf(manifests: Manifest[]): string {
  const yaml = yamlOf({ note: '', manifests });
  return `# Added by fleetmend. It leaves this file alone once anyone has changed it. (${digest(yaml, 12)})\n${yaml}`;
}

const isUntouched = (text = ''): boolean => HEADER.exec(text)?.[1] === digest(text.replace(HEADER, ''), 12);

const objectsIn = (text = ''): string[] =>
  parseAllDocuments(text).map((document) => {
    const [kind, namespace, name] = [['kind'], ['metadata', 'namespace'], ['metadata', 'name']].map(
      (path) => document.getIn(path) as string,
    );
    return describeRef({ kind: kind ?? '', namespace, name: name ?? '' });
  });

/** A file that is merged is never changed, so later rights go in the next one, without the objects that are there. */
async function freeFile({ read, base }: Branch, wish: FolderWish): Promise<{ name?: string; merged: Set<string> }> {
  const { folder, stem } = wish;
  const merged = new Set<string>();
  for (let count = 1; count <= MAX_FILES; count++) {
    const name = `${stem}${count > 1 ? `-${count}` : ''}.yaml`;
    const file = await read(posix.join(folder, name), base);
    if (!file) return { name, merged };
    for (const object of objectsIn(file.text)) merged.add(object);
  }
  return { merged };
}

/** kustomize refuses a whole folder that has an object twice. Roles and bindings have names of their own. */
async function whyDoubled(
  { read, base }: Branch,
  { folder }: FolderWish,
  listed: string[],
  manifests: Manifest[],
): Promise<string | undefined> {
  const named = manifests.filter(({ kind }) => !kind.includes('Role')).map(refOf);
  if (named.length === 0) return undefined;
  const check = async (name: string): Promise<string | undefined> => {
    const path = posix.join(folder, name);
    const objects = objectsIn((await read(path, base))?.text);
    const doubled = named.find((ref) =>
      [ref, { ...ref, namespace: undefined }].some((each) => objects.includes(describeRef(each))),
    );
    return doubled && `${path} has ${describeRef(doubled)} already. Check that this folder is applied to the cluster.`;
  };
  return (await pMap(listed.slice(0, MAX_FILES), check, { concurrency: 5 })).find(Boolean);
}

/** The change that lists the file in the folder's kustomization, or takes it out. */
async function listing(
  branch: Branch,
  wish: FolderWish,
  name: string,
  manifests: Manifest[],
): Promise<FileChange[] | { problem: Words }> {
  const { folder } = wish;
  for (const path of KUSTOMIZATION_NAMES.map((each) => posix.join(folder, each))) {
    const file = await currentFile(branch, path);
    if (!file) continue;
    const text = file.text === undefined ? undefined : withResource(file.text, name, manifests.length > 0);
    if (text === undefined)
      return { problem: `fleetmend cannot safely edit the list of resources in ${path}. Check that it is valid YAML.` };
    const altered = howItAlters(path, text, manifests);
    if (altered)
      return { problem: joined(altered, 'Give this fault a folder in the policy where that does not happen.') };
    const doubled = await whyDoubled(branch, wish, filesListedIn(text), manifests);
    if (doubled) return { problem: doubled };
    // The new text is made from the branch's own, so it keeps whatever people have changed.
    return (await changesFor(branch, { path, text, isOwn: () => true })) ?? [];
  }
  return [];
}

/** What to commit so that a folder holds what is wished. A file that a person has written or changed is left as it is. */
export async function changesIn(branch: Branch, wish: FolderWish): Promise<FolderOutcome> {
  const { folder, wasSent } = wish;
  const { name, merged } = await freeFile(branch, wish);
  const manifests = wish.manifests.filter((each) => !merged.has(describeRef(refOf(each))));
  const state = manifests.length > 0 ? 'open' : wish.manifests.length > 0 ? 'merged' : 'withdrawn';
  const unchanged = (problem?: Words): FolderOutcome => ({ state, files: [], problem });
  const refused = (problem: Words): FolderOutcome =>
    wasSent ? unchanged(problem) : { state: 'refused', files: [], problem };
  if (!name) return refused(`The folder has ${MAX_FILES} files for this fault already. Join them into one.`);

  const { refusal, warning } = state === 'open' ? await checkFolder(branch, folder) : {};
  if (refusal) return refused(refusal);

  const path = posix.join(folder, name);
  const text = manifests.length > 0 ? fileOf(manifests) : undefined;
  const alreadyThere = `The repository has it already, in ${posix.join(folder, wish.stem)}*.yaml. If the fault goes on, check that this folder is applied to the cluster.`;
  const files = await changesFor(branch, {
    ...{ path, text },
    isOwn: (current) => (current ? isUntouched(current.text) : !wasSent),
  });
  if (!files) return unchanged(leftAlone(path, text !== undefined));
  if (files.length === 0) return unchanged(state === 'merged' ? alreadyThere : warning);
  const listed = await listing(branch, wish, name, manifests);
  if ('problem' in listed) return refused(listed.problem);
  return { state, files: [...files, ...listed], problem: warning };
}
