import { posix } from 'node:path';
import pMap from 'p-map';
import { parseAllDocuments } from 'yaml';
import { describeRef, type Manifest, refOf } from '../../engine/kube';
import { yamlOf } from '../../engine/repairs/fix-yaml';
import { digest } from '../../util/text';
import { joined, type Words } from '../../util/words';
import type { FileChange, Forge } from '../forge';
import { filesListedIn, howItAlters, KUSTOMIZATION_NAMES, withResource } from './kustomization';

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
  /** The last commits of the branch that it goes into, and of its own if that exists. */
  base: string;
  tip?: string;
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
async function freeFile(forge: Forge, wish: FolderWish): Promise<{ name?: string; merged: Set<string> }> {
  const { folder, stem, base } = wish;
  const merged = new Set<string>();
  for (let count = 1; count <= MAX_FILES; count++) {
    const name = `${stem}${count > 1 ? `-${count}` : ''}.yaml`;
    const file = await forge.read(posix.join(folder, name), base);
    if (!file) return { name, merged };
    for (const object of objectsIn(file.text)) merged.add(object);
  }
  return { merged };
}

/** kustomize refuses a whole folder that has an object twice. Roles and bindings have names of their own. */
async function whyDoubled(
  forge: Forge,
  { folder, base }: FolderWish,
  listed: string[],
  manifests: Manifest[],
): Promise<string | undefined> {
  const named = manifests.filter(({ kind }) => !kind.includes('Role')).map(refOf);
  if (named.length === 0) return undefined;
  const check = async (name: string): Promise<string | undefined> => {
    const path = posix.join(folder, name);
    const objects = objectsIn((await forge.read(path, base))?.text);
    const twin = named.find((ref) =>
      [ref, { ...ref, namespace: undefined }].some((each) => objects.includes(describeRef(each))),
    );
    return twin && `${path} has ${describeRef(twin)} already. Check that this folder is applied to the cluster.`;
  };
  return (await pMap(listed.slice(0, MAX_FILES), check, { concurrency: 5 })).find(Boolean);
}

/** The change that lists the file in the folder's kustomization, or takes it out. */
async function listing(
  forge: Forge,
  wish: FolderWish,
  name: string,
  manifests: Manifest[],
): Promise<FileChange[] | { problem: Words }> {
  const { folder, base, tip } = wish;
  for (const path of KUSTOMIZATION_NAMES.map((each) => posix.join(folder, each))) {
    const file = await forge.read(path, tip ?? base);
    if (!file) continue;
    const text = file.text === undefined ? undefined : withResource(file.text, name, manifests.length > 0);
    if (text === undefined)
      return { problem: `fleetmend cannot safely edit the list of resources in ${path}. Check that it is valid YAML.` };
    const altered = howItAlters(path, text, manifests);
    if (altered)
      return { problem: joined(altered, 'Give this fault a folder in the policy where that does not happen.') };
    const doubled = await whyDoubled(forge, wish, filesListedIn(text), manifests);
    if (doubled) return { problem: doubled };
    return text === file.text ? [] : [{ path, text, version: file.version }];
  }
  return [];
}

/** What to commit so that a folder holds what is wished. A file that a person has written or changed is left as it is. */
export async function changesIn(forge: Forge, wish: FolderWish): Promise<FolderOutcome> {
  const { folder, wasSent, tip } = wish;
  const { name, merged } = await freeFile(forge, wish);
  const manifests = wish.manifests.filter((each) => !merged.has(describeRef(refOf(each))));
  const state = manifests.length > 0 ? 'open' : wish.manifests.length > 0 ? 'merged' : 'withdrawn';
  const unchanged = (problem?: Words): FolderOutcome => ({ state, files: [], problem });
  const refused = (problem: Words): FolderOutcome =>
    wasSent ? unchanged(problem) : { state: 'refused', files: [], problem };
  if (!name) return refused(`The folder has ${MAX_FILES} files for this fault already. Join them into one.`);

  const path = posix.join(folder, name);
  const current = tip ? await forge.read(path, tip) : undefined;
  const text = manifests.length > 0 ? fileOf(manifests) : undefined;
  const alreadyThere = `The repository has it already, in ${posix.join(folder, wish.stem)}*.yaml. If the fault goes on, check that this folder is applied to the cluster.`;
  if (!current && !text) return unchanged(state === 'merged' ? alreadyThere : undefined);
  if (current ? !isUntouched(current.text) : wasSent)
    return unchanged(
      `Someone has changed ${path} in the pull request, so fleetmend leaves it alone, and ${text ? 'it lacks the latest changes to the fix' : 'it still holds the fix. Close the pull request, or remove that file'}.`,
    );
  if (current?.text === text) return unchanged();
  const listed = await listing(forge, wish, name, manifests);
  if ('problem' in listed) return refused(listed.problem);
  return { state, files: [{ path, text, version: current?.version }, ...listed] };
}
