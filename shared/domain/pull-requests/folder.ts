import { posix } from 'node:path';
import { KUSTOMIZATION_NAMES } from '../../editor/kustomize-names';
import type { Branch } from './branch';

/** What stands at the path of a folder that a file is to be added to. */
export interface FolderCheck {
  /** Set if writing there would replace a symbolic link with a copy. */
  refusal?: string;
  /** Set if the folder is new, so that it may be deployed by nothing. */
  warning?: string;
}

const aboutLink = (path: string): string =>
  `${path} is a symbolic link, and fleetmend does not replace links. In the policy, give this fault the folder that the link leads to, or another one.`;

export async function checkFolder({ linksIn, base }: Branch, folder: string): Promise<FolderCheck> {
  const links = await linksIn(folder, base);
  if (links) {
    const linked = KUSTOMIZATION_NAMES.find((name) => links.includes(name));
    return { refusal: linked && aboutLink(posix.join(folder, linked)) };
  }
  const steps = folder.split('/');
  for (let depth = steps.length - 1; depth >= 0; depth--) {
    const above = await linksIn(steps.slice(0, depth).join('/'), base);
    if (above?.includes(steps[depth] ?? '')) return { refusal: aboutLink(steps.slice(0, depth + 1).join('/')) };
    if (above) break;
  }
  return {
    warning: `The folder ${folder} does not exist yet, so the fix may never be applied. Before you merge, check that your deployer reads that folder, or correct "path" in the policy.`,
  };
}
