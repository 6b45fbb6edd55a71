import { distinct } from '../../util/text';
import { DeliveryError } from '../errors';
import type { Forge } from '../forge';
import type { Incident } from '../incident/incident';
import type { PullRequest } from './pull-request';
import { branchFor } from './text';

const MAX_KNOWN_BRANCHES = 5;
const MAX_BRANCHES = 200;

/**
 * Asks the forge which branch a fault's fix belongs in. The answer has a `number` if there is a pull request that the
 * record does not know of, as after a restore. Otherwise the branch is free.
 */
export async function chooseBranch(
  forge: Forge,
  base: string,
  { id, lastEnded = 0 }: PullRequest,
  members: [Incident, ...Incident[]],
): Promise<{ branch: string; number?: number }> {
  // A closed pull request may have been reopened, and a repository may have been renamed with its pull requests.
  const known = distinct(members.flatMap(({ pullRequest }) => pullRequest?.branch ?? []));
  for (const branch of known.slice(0, MAX_KNOWN_BRANCHES)) {
    const number = await forge.findPull(branch, base);
    if (number && (await forge.getPull(number))?.state === 'open') return { branch, number };
  }
  let newest = { branch: '', number: 0 };
  for (let count = 1; count <= MAX_BRANCHES; count++) {
    const branch = branchFor(members[0], id, count);
    const number = await forge.findPull(branch, base);
    if (number && number > newest.number) newest = { branch, number };
    if (!number && !(await forge.head(branch)))
      return newest.number > lastEnded && !known.includes(newest.branch) ? newest : { branch };
  }
  throw new DeliveryError('setup', `One fault has had ${MAX_BRANCHES} branches there. Add its fix by hand.`);
}
