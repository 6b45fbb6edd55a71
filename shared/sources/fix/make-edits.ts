import { describeEdit } from '../../engine/edits/describe';
import type { Edit } from '../../engine/edits/edit';
import type { Location } from '../../engine/scan/outline';
import { distinct } from '../../util/text';
import { inWords } from '../repository';
import type { Checkout } from './checkout';
import { goalsOf, hasEdit } from './goals';
import type { Goal } from './intent';
import { type OverlayPatch, overlayPatchFor } from './overlay-patch';
import type { Verdict } from './proof';
import { type Reason, reachesOthers } from './reasons';
import { type Solution, solve } from './search';
import { goalsBeside, isThirdParty, upstreamReport } from './third-party';
import { unreadableBeside } from './unreadable';

/** What became of one edit. */
export interface EditResult {
  edit: Edit;
  description: string;
  /** `proven` edits are in the checkout's drafts. `present` ones were there already. */
  state: 'proven' | 'present' | 'left';
  /** Where the field is written, as far as that can be told. */
  location?: Location;
  files?: string[];
  alsoChanges?: Verdict['alsoChanges'];
  /** Set if a role was added beside a third party's chart, in place of the edit. */
  isBeside?: boolean;
  /** What else a person must know to deploy it. */
  note?: string;
  reason?: Reason;
  /** If the edit would reach other overlays: the patch that makes it for this one alone. */
  overlayPatch?: OverlayPatch;
  /** For the makers of a third party's chart. */
  upstreamReport?: string;
}

const locationOf = ({ made, changes }: Goal): Location => made.locate(changes[0]?.path ?? []);
const placeOf = (goal: Goal): string => Object.values(locationOf(goal)).join(':');

async function solveOrAdd(goal: Goal, checkout: Checkout): Promise<Solution & { isBeside?: boolean }> {
  const solution = await solve(goal, checkout);
  if (!solution.reason || !isThirdParty(goal.made, checkout)) return solution;
  for (const other of goalsBeside(goal)) {
    const beside = await solve(other, checkout);
    if (!beside.reason) return { ...beside, isBeside: true };
  }
  return solution;
}

/** Whether the role that `goalsBeside` would add is there, with the rules. */
async function isGivenBeside({ edit, made }: Goal, checkout: Checkout): Promise<boolean> {
  if (edit.change !== 'add-rules' || !isThirdParty(made, checkout)) return false;
  const name = `${edit.object.name}-extra`;
  for (const kind of ['Role', 'ClusterRole']) {
    const goals = await goalsOf({ ...edit, object: { ...edit.object, kind, name } }, checkout);
    if (goals.some(({ changes }) => changes.length === 0)) return true;
  }
  return false;
}

async function makeEdit(edit: Edit, checkout: Checkout, groupName?: string): Promise<EditResult> {
  const about = { edit, description: describeEdit(edit) };
  const all = await goalsOf(edit, checkout);
  const goals = all.some(({ group }) => group.name === groupName)
    ? all.filter(({ group }) => group.name === groupName)
    : all;
  const open = goals.filter(({ changes, added }) => changes.length + added.length > 0);
  const [goal] = open;
  if (!goals[0]) return { ...about, state: 'left', reason: { code: 'not-found', unread: checkout.unread } };
  const location = locationOf(goal ?? goals[0]);
  if (!goal && !goals.some(hasEdit)) return { ...about, location, state: 'left', reason: { code: 'differs' } };
  if (!goal || (await isGivenBeside(goal, checkout))) return { ...about, location, state: 'present' };
  const unreadable = unreadableBeside(goal, checkout);
  if (unreadable) return { ...about, location, state: 'left', reason: unreadable };

  const places = distinct(open.map((each) => `${placeOf(each)} (${inWords(each.group.name)})`));
  const twoPlaces: EditResult = { ...about, state: 'left', reason: { code: 'two-places', places } };
  if (distinct(open.map(placeOf)).length > 1) return twoPlaces;
  const solutions = [];
  for (const each of open) solutions.push(await solveOrAdd(each, checkout));
  // Two deployers of one chart have the same template, and may each have values of their own.
  if (distinct(solutions.map((each) => (each.reason ? [] : [...each.drafts]))).length > 1) return twoPlaces;
  const [solution = { reason: { code: 'no-place' } } as Solution] = solutions;
  const isTheirs = isThirdParty(goal.made, checkout) && edit.change !== 'add-pull-secret';
  const report =
    isTheirs && (solution.reason || edit.change === 'add-rules')
      ? upstreamReport(edit, goal.made, checkout)
      : undefined;
  if (solution.reason) {
    const overlayPatch = reachesOthers(solution.reason) ? await overlayPatchFor(goal, checkout) : undefined;
    return { ...about, location, state: 'left', reason: solution.reason, overlayPatch, upstreamReport: report };
  }
  const { drafts, ...rest } = solution;
  const files = [...drafts.keys()].filter((file) => drafts.get(file) !== checkout.drafts.get(file));
  checkout.drafts = drafts;
  return {
    ...about,
    ...rest,
    location,
    state: 'proven',
    files: files.map(checkout.repository.show),
    upstreamReport: report,
  };
}

/** A new role does not name the account that it is for. The binding that comes with it does. */
function besideItsAccount(edit: Edit, all: Edit[]): Edit {
  if (edit.change !== 'add-object' || edit.beside) return edit;
  const [account] = all.flatMap((each) =>
    each.change === 'add-object' && 'subjects' in each.manifest ? each.manifest.subjects : [],
  );
  return account
    ? { ...edit, beside: { kind: 'ServiceAccount', namespace: account.namespace, name: account.name } }
    : edit;
}

/**
 * Proves the edits of one fix, and adds them to the checkout's drafts: all of them, or else none. `groupName` is the
 * overlay, chart or cluster that has the fault, if that is known.
 */
export async function makeEdits(edits: Edit[], checkout: Checkout, groupName?: string): Promise<EditResult[]> {
  const earlier = checkout.drafts;
  const results: EditResult[] = [];
  for (const edit of edits) results.push(await makeEdit(besideItsAccount(edit, edits), checkout, groupName));
  if (results.every(({ state }) => state !== 'left')) return results;
  checkout.drafts = earlier;
  return results.map(({ edit, description, location, ...rest }) =>
    rest.state === 'proven'
      ? { edit, description, location, state: 'left', reason: { code: 'part-of-more' } }
      : { edit, description, location, ...rest },
  );
}
