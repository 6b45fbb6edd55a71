import { DeliveryError } from '../errors';
import type { Forge, Pull } from '../forge';
import type { Destination } from '../policy/git';
import type { Policy } from '../policy/schema';
import type { CorePorts } from '../ports';
import type { PullRequest } from './pull-request';

/** One worker's turn at one pull request. */
export interface Turn {
  ports: CorePorts;
  forge: Forge;
  policy: Policy;
  destination: Destination;
  readonly record: PullRequest;
  save(changes: Partial<PullRequest>): Promise<void>;
}

/** `more` goes on at once, `later` in a moment, and `waiting` at the next poll. */
export type Progress = 'done' | 'more' | 'later' | 'waiting';

export const NO_BRANCH = {
  branch: undefined,
  number: undefined,
  startedAt: undefined,
  ownHead: undefined,
  edited: undefined,
  conflictAt: undefined,
  isClosing: undefined,
};

/** The description of a pull request that fleetmend has closed begins with these words. */
export const CLOSING_NOTE = '**fleetmend closed this, because';

export const CONFLICTS = 'it came to have conflicts. A new pull request takes its place';

export async function close({ forge, save }: Turn, { number, body }: Pull, why: string): Promise<Progress> {
  await save({ isClosing: true });
  const note = `${CLOSING_NOTE} ${why}.**`;
  await forge.editPull(number, { body: body.startsWith(note) ? body : `${note}\n\n${body}`, close: true });
  return 'more';
}

export async function headOfBase({ forge, destination }: Turn): Promise<string> {
  const base = await forge.head(destination.branch);
  if (base) return base;
  throw new DeliveryError(
    'setup',
    `It shows no branch ${destination.branch}. Check the url, the repository and the branch, and that the token may see them.`,
  );
}
