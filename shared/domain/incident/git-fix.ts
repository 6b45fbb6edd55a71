import type { Edit } from '../../engine/edits/edit';
import type { NewObject } from '../../engine/edits/new-object';
import { type Manifest, overlaps, pathOf, type Right, refOf } from '../../engine/kube';
import {
  checkedFixOf,
  type GitFix,
  gitFixOf,
  isEmpty,
  NO_FIX,
  rulesGivenBy,
  rulesWrittenBy,
} from '../../engine/patches/addition';
import { fixFor } from '../../engine/repairs/rbac/describe';
import { rightsIn, rulesAllow, rulesByScope } from '../../engine/repairs/rbac/rules';
import { canonical, digest, distinct } from '../../util/text';
import type { Words } from '../../util/words';
import { isAlertName } from '../alerts/alert';
import { destinationFor } from '../policy/decide';
import { folderOf, keyOfDestination, sourcesOf } from '../policy/git';
import type { ClusterFacts } from '../policy/match';
import { ruleSays } from '../policy/rules';
import type { Policy } from '../policy/schema';
import { caseOf } from './case';
import { markedDescriptionOf } from './description';
import type { Incident, PullRequestLink } from './incident';
import type { Rejection } from './parts/hold';
import { rejectedRightsOf } from './rejections';

const fixOf = (incident: Incident, mayEdit = true): ReturnType<typeof checkedFixOf> =>
  checkedFixOf(incident, markedDescriptionOf(incident), mayEdit);

export const rightsGivenBy = (fix: GitFix): Right[] => distinct(rulesGivenBy(fix).flatMap(rightsIn));

/** What the forge was last given. */
export function sentIn({ description, pullRequest }: Incident, link = pullRequest): GitFix {
  const { sent = [], sentEdits = [], sentGives = description.cause?.gives } = link ?? {};
  return gitFixOf(sent, sentEdits, sentGives);
}

export const asSent = (fix: GitFix): Partial<PullRequestLink> => ({
  sent: isEmpty(fix) ? undefined : fix.manifests,
  sentEdits: fix.edits.length > 0 ? fix.edits : undefined,
  sentGives: fix.gives.length > 0 ? fix.gives : undefined,
});

/** Each rejection that stands against giving these rights. */
export const rejectionsOfGiving = ({ hold }: Incident, given: Right[]): Rejection[] =>
  hold.rejections.filter(({ rights }) => rights?.some((right) => given.some((each) => overlaps(each, right))) ?? true);

/** Each rejection that stands against putting a fix in Git. */
export const rejectionsOfFix = (incident: Incident, fix: GitFix = fixOf(incident)): Rejection[] =>
  rejectionsOfGiving(incident, rightsGivenBy(fix));

/** The same, and none for an incident that can have no pull request. */
export const rejectionsAgainstFix = (incident: Incident): Rejection[] =>
  incident.hold.rejections.length > 0 && !whyNoPullRequest(incident) ? rejectionsOfFix(incident) : [];

export const isInGit = ({ pullRequest }: Incident): boolean =>
  ['pending', 'open', 'merged'].includes(pullRequest?.state ?? '');

/** Why an incident's lasting fix cannot be a pull request in any repository, if it cannot. */
export function whyNoPullRequest(incident: Incident, mayEdit = true): Words | undefined {
  if (isAlertName(incident.repair)) return 'It is an alert, and has no lasting fix.';
  if (incident.rule?.action === 'never') return ruleSays(incident.rule);
  if (incident.state === 'resolved' && !incident.patch) return 'It is resolved already.';
  return fixOf(incident, mayEdit).refusal;
}

export type Place = Pick<PullRequestLink, 'id' | 'folder' | 'sources'>;

/** Once a pull request has been merged or closed, a change of `sources` is no reason to ask for another. */
export const isAtPlace = ({ id, folder, sources, state }: PullRequestLink, place?: Place): boolean =>
  id === place?.id && folder === place.folder && (sources === place.sources || ['merged', 'closed'].includes(state));

/** Where policy puts an incident's lasting fix, or why it can go nowhere. */
export function placeOf(policy: Policy, cluster: ClusterFacts, incident: Incident): Place | { refusal: Words } {
  const destination = destinationFor(policy, cluster, caseOf(incident));
  const names = { cluster: cluster.name, namespace: incident.target.namespace ?? '' };
  const sources = destination ? sourcesOf(destination, names) : [];
  const refusal = whyNoPullRequest(incident, !destination || sources.length > 0);
  if (refusal || !destination)
    return { refusal: refusal ?? 'No entry under "git" in the policy matches it. Add one that names its repository.' };
  return {
    id: `${incident.fingerprint}-${keyOfDestination(destination)}`,
    folder: folderOf(destination, names),
    ...(sources.length > 0 && { sources: digest(sources, 8) }),
  };
}

const objectsFor = ({ target }: Incident, rights: Right[]): Manifest[] =>
  (fixFor(pathOf(target), rights)?.manifests ?? []) as Manifest[];

/** Edits that give some rights. Each goes in the role that `known` edits in its scope, or else in a new one. */
function editsFor(incident: Incident, rights: Right[], known: Edit[]): Edit[] {
  return rulesByScope(rights).flatMap(({ namespace, rules }): Edit[] => {
    const edit = known.find(({ change, object }) => change === 'add-rules' && object.namespace === namespace);
    if (edit?.change === 'add-rules') return [{ ...edit, rules: rules.map((rule) => ({ ...rule })) }];
    return objectsFor(incident, rightsIn({ namespace, rules })).map((manifest) => ({
      change: 'add-object',
      object: refOf(manifest),
      manifest: manifest as NewObject,
    }));
  });
}

/** A right stays in a pull request when its report grows old, or its patch is retired. Only a rejection takes it out. */
function withEarlierRights(incident: Incident, fix: GitFix, sent: GitFix): GitFix {
  const [given, rejected] = [rulesGivenBy(fix), rejectedRightsOf(incident)];
  const earlier = distinct(rulesWrittenBy(sent).flatMap(rightsIn)).filter(
    (right) => !rulesAllow(given, right) && !rejected.some((each) => overlaps(each, right)),
  );
  // A form that lacked the rest of the fix would pass for all of it.
  const forms = isEmpty(fix) ? sent : fix;
  return {
    manifests: forms.manifests.length > 0 ? [...fix.manifests, ...objectsFor(incident, earlier)] : [],
    edits: forms.edits.length > 0 ? [...fix.edits, ...editsFor(incident, earlier, [...fix.edits, ...sent.edits])] : [],
    gives: fix.gives,
  };
}

/** What the incident's pull request should hold now. It is empty once a person has said no to that. */
export function wantedInGit(incident: Incident): GitFix {
  const { state, isFrozen, sources } = incident.pullRequest ?? {};
  if (!isInGit(incident)) return NO_FIX;
  const sent = sentIn(incident);
  const isSettled = isFrozen || (incident.state === 'resolved' && !isEmpty(sent));
  const current = isSettled ? NO_FIX : fixOf(incident, sources !== undefined);
  const isAllowed = (fix: GitFix): boolean => !isEmpty(fix) && rejectionsOfFix(incident, fix).length === 0;
  if (isAllowed(current)) return state === 'merged' ? current : withEarlierRights(incident, current, sent);
  return isAllowed(sent) ? sent : withEarlierRights(incident, NO_FIX, sent);
}

/** An edit without what only helps to find its place. */
const essenceOf = (edit: Edit): string => canonical({ ...edit, chart: undefined, has: undefined });

/** Whether the forge has yet to hear of something. */
export function isAheadOfGit(incident: Incident): boolean {
  const { state, formerFolder } = incident.pullRequest ?? {};
  if (state !== 'open' && state !== 'merged') return state === 'pending';
  const [wanted, sent] = [wantedInGit(incident), sentIn(incident)];
  const contentOf = ({ manifests, edits }: GitFix): string => canonical([manifests, edits.map(essenceOf)]);
  if (state === 'open') return formerFolder !== undefined || contentOf(wanted) !== contentOf(sent);
  const merged = rulesGivenBy(sent);
  const rights = rightsGivenBy(wanted);
  if (rights.length > 0) return rights.some((right) => !rulesAllow(merged, right));
  const mergedEdits = sent.edits.map(essenceOf);
  return mergedEdits.length > 0 && wanted.edits.some((edit) => !mergedEdits.includes(essenceOf(edit)));
}
