import { type Manifest, overlaps, pathOf, type Right } from '../../engine/kube';
import { type Addition, additionOf, rulesGivenBy } from '../../engine/patches/addition';
import { fixFor } from '../../engine/repairs/rbac/describe';
import { rightsIn, rulesAllow } from '../../engine/repairs/rbac/rules';
import { canonical } from '../../util/text';
import type { Words } from '../../util/words';
import { isAlertName } from '../alerts/alert';
import { destinationFor } from '../policy/decide';
import { folderOf, keyOfDestination } from '../policy/git';
import type { ClusterFacts } from '../policy/match';
import { ruleSays } from '../policy/rules';
import type { Policy } from '../policy/schema';
import { caseOf } from './case';
import { markedDescriptionOf } from './description';
import type { Incident, PullRequestLink } from './incident';
import type { Rejection } from './parts/hold';
import { rejectedRightsOf } from './rejections';

const additionFor = (incident: Incident): Addition => additionOf(incident, markedDescriptionOf(incident));

export const rightsGivenIn = (manifests: Manifest[], { description }: Incident): Right[] =>
  rulesGivenBy(manifests, description.cause).flatMap(rightsIn);

/** Each rejection that stands against putting these manifests in Git. */
export function rejectionsOfFix(incident: Incident, manifests = additionFor(incident).manifests ?? []): Rejection[] {
  const given = rightsGivenIn(manifests, incident);
  return incident.hold.rejections.filter(
    ({ rights }) => rights?.some((right) => given.some((each) => overlaps(each, right))) ?? true,
  );
}

export const isInGit = ({ pullRequest }: Incident): boolean =>
  ['pending', 'open', 'merged'].includes(pullRequest?.state ?? '');

/** Why an incident's lasting fix cannot be a pull request in any repository, if it cannot. */
export function whyNoPullRequest(incident: Incident): Words | undefined {
  if (isAlertName(incident.repair)) return 'It is an alert, and has no lasting fix.';
  if (incident.rule?.action === 'never') return ruleSays(incident.rule);
  if (incident.state === 'resolved' && !incident.patch) return 'It is resolved already.';
  return additionFor(incident).refusal;
}

export type Place = Pick<PullRequestLink, 'id' | 'folder'>;

export const isAtPlace = ({ id, folder }: Place, place?: Place): boolean => id === place?.id && folder === place.folder;

/** Where policy puts an incident's lasting fix, or why it can go nowhere. */
export function placeOf(policy: Policy, cluster: ClusterFacts, incident: Incident): Place | { refusal: Words } {
  const destination = destinationFor(policy, cluster, caseOf(incident));
  const refusal = whyNoPullRequest(incident);
  if (refusal || !destination)
    return { refusal: refusal ?? 'No entry under "git" in the policy matches it. Add one that names its repository.' };
  return {
    id: `${incident.fingerprint}-${keyOfDestination(destination)}`,
    folder: folderOf(destination, { cluster: cluster.name, namespace: incident.target.namespace ?? '' }),
  };
}

/** A right stays in a pull request when its report grows old, or its patch is retired. Only a rejection takes it out. */
function withEarlierRights(incident: Incident, manifests: Manifest[], sent: Manifest[]): Manifest[] {
  const [given, rejected] = [rulesGivenBy(manifests, incident.description.cause), rejectedRightsOf(incident)];
  const earlier = rulesGivenBy(sent)
    .flatMap(rightsIn)
    .filter((right) => !rulesAllow(given, right) && !rejected.some((each) => overlaps(each, right)));
  return [...manifests, ...((fixFor(pathOf(incident.target), earlier)?.manifests ?? []) as Manifest[])];
}

/** What the incident's pull request should hold now. It is empty once a person has said no to that. */
export function wantedInGit(incident: Incident): Manifest[] {
  const { sent, state, isFrozen } = incident.pullRequest ?? {};
  if (!isInGit(incident)) return [];
  const current = isFrozen || (incident.state === 'resolved' && sent) ? undefined : additionFor(incident).manifests;
  const isAllowed = (manifests?: Manifest[]): boolean =>
    manifests !== undefined && rejectionsOfFix(incident, manifests).length === 0;
  if (current && isAllowed(current))
    return state === 'merged' ? current : withEarlierRights(incident, current, sent ?? []);
  return sent && isAllowed(sent) ? sent : withEarlierRights(incident, [], sent ?? []);
}

/** Whether the forge has yet to hear of something. */
export function isAheadOfGit(incident: Incident): boolean {
  const { state, sent = [], formerFolder } = incident.pullRequest ?? {};
  if (state === 'open') return formerFolder !== undefined || canonical(wantedInGit(incident)) !== canonical(sent);
  if (state !== 'merged') return state === 'pending';
  const merged = rulesGivenBy(sent, incident.description.cause);
  return rightsGivenIn(wantedInGit(incident), incident).some((right) => !rulesAllow(merged, right));
}
