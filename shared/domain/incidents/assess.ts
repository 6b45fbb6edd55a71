import { hasStatus, type Kube, type KubeError } from '../../engine/kube';
import { preflight } from '../../engine/plans/executor';
import { isAdoptable } from '../../engine/plans/step';
import { isFromDeployer } from '../../engine/repairs/namesakes';
import {
  type Claim,
  type Description,
  type Evidence,
  healthy,
  type Inspection,
  type Outcome,
  type Repair,
} from '../../engine/repairs/repair';
import type { Placement } from '../../engine/resolve-namespace';
import { isNamespaceKnown } from '../../findings/namespaces';
import { digest, some } from '../../util/text';
import { SECOND } from '../../util/time';
import type { Cluster } from '../fleet/clusters';
import { decide, namespacesOf, protectedNamespaceOf, ruleFor } from '../policy/decide';
import type { Policy } from '../policy/schema';
import type { Assessment, Fault } from './assessed';
import type { Incident } from './incident';
import { rejectedRightsOf, rejectionsOfRights } from './rejections';

export interface Situation {
  incident: Incident;
  repair: Repair;
  cluster: Cluster;
  policy: Policy;
  rejectedElsewhere: Inspection['rejectedElsewhere'];
  kube: Kube;
  now: number;
}

const isKnown = ({ fact, origin }: Evidence): boolean => isNamespaceKnown(fact, origin);

/** What to do about a refusal by the cluster, in terms of the chart. */
function adviceOn(error: KubeError, { repair, incident }: Situation): string {
  if (error.refusedBy !== 'rbac') return error.message;
  const values = repair.switches(incident.variant).map((value) => `repairer.repairs.${value}=true`);
  return `${error.message} In the chart, set ${values.join(' and ')}, and check that its "namespaces" cover this one.`;
}

/** The most reliable evidence is looked at alone and first, so that no other text can widen or block its plan. */
async function inspect(
  situation: Situation,
  placement: Placement,
  canMarkForHelm: boolean,
): Promise<[Outcome, Evidence[]]> {
  const { incident, repair, kube, policy, rejectedElsewhere, now } = situation;
  const { scope, variant } = incident;
  const inspection = {
    ...{ scope, variant, kube, now, canMarkForHelm, rejectedElsewhere },
    target: incident.target as Claim['target'],
    secretSources: policy.secretSources,
    rejectedRights: rejectedRightsOf(incident),
  };
  const tiers = [true, false].flatMap((trusted) =>
    [true, false].map((known) =>
      placement.evidence.filter((each) => each.trusted === trusted && isKnown(each) === known),
    ),
  );
  let result: [Outcome, Evidence[]] = [
    healthy(placement.reason ?? 'Nothing has reported it for a week. It was not repaired.'),
    [],
  ];
  for (const evidence of tiers.filter(({ length }) => length > 0)) {
    const outcome = await repair.inspect({ ...inspection, evidence });
    const isRejected =
      outcome.verdict === 'plan' && !incident.approval && rejectionsOfRights(incident, outcome.plan).length > 0;
    if (outcome.verdict !== 'healthy' && !isRejected) return [outcome, evidence];
    if (result[0].verdict === 'healthy') result = [outcome, evidence];
  }
  return result;
}

function needsHuman(
  { incident, cluster, policy }: Situation,
  description: Description,
  namespaceGuessed: boolean,
  grace = 0,
): Fault {
  const action =
    ruleFor(policy, cluster, { ...incident, namespaceGuessed })?.action === 'ignore' ? 'ignore' : 'approve';
  return {
    verdict: 'fault',
    description,
    action,
    reason: 'fleetmend cannot repair this itself.',
    grace,
    namespaceGuessed,
  };
}

function unplaced(situation: Situation, { advice, movedTo }: Placement, reason: string): Assessment {
  if (!advice) return { ...healthy(reason), movedTo };
  const { incident, repair, policy } = situation;
  const fact = incident.evidence.findLast((each) => !isKnown(each))?.fact;
  const { summary } = (fact && repair.explain(fact)) ?? incident.description;
  const fault = needsHuman(situation, { summary, advice }, true, policy.graceSeconds * SECOND);
  return { ...fault, reason: 'Its namespace is not known.' };
}

function guessRisk({ target }: Incident, { others }: Placement): string {
  const guess = `The report does not say which namespace it means, and ${target.namespace} is fleetmend's best guess.`;
  return others.length > 0 ? `${guess} A ${target.kind} of that name that fits it is also in ${some(others)}.` : guess;
}

async function judge(situation: Situation, placement: Placement, canMarkForHelm = true): Promise<Assessment> {
  const { incident, cluster, policy, kube } = situation;
  const namespaceUids: string[] = [];
  for (const name of placement.evidence.length > 0 ? namespacesOf(incident) : []) {
    const namespace = await kube.get({ kind: 'Namespace', name });
    if (!namespace) return healthy(`There is no namespace ${name}.`);
    if (namespace.metadata.deletionTimestamp) return healthy(`The namespace ${name} is being deleted.`);
    namespaceUids.push(namespace.metadata.uid);
  }
  const [outcome, evidence] = await inspect(situation, placement, canMarkForHelm);
  if (outcome.verdict === 'healthy') return unplaced(situation, placement, outcome.reason);

  const namespaceGuessed = !evidence.some(isKnown);
  const { summary, owner, advice, risks, fix } = outcome;
  const description = { summary, owner, advice, risks, fix };
  const grace = outcome.mayClear ? policy.graceSeconds * SECOND : 0;
  const advising = (advice?: string): Fault =>
    needsHuman(situation, { ...description, advice }, namespaceGuessed, grace);
  if (outcome.verdict === 'diagnosis') return advising(advice);
  const shielded = protectedNamespaceOf(policy, cluster, incident);
  if (shielded)
    return advising(`fleetmend never writes in the protected namespace ${shielded}. Make the change by hand.`);

  const { plan, targetUid } = outcome;
  const standing = { trusted: evidence.every(({ trusted }) => trusted), fromDeployer: evidence.some(isFromDeployer) };
  const ruling = decide(policy, cluster, { ...incident, namespaceGuessed }, outcome, standing);
  const refused = (ruling.action === 'auto' || ruling.action === 'approve') && (await preflight(plan, kube));
  if (refused) {
    const isMarked = plan.steps.some((step) => step.op === 'create' && isAdoptable(step.object.metadata));
    return isMarked ? judge(situation, placement, false) : advising(adviceOn(refused, situation));
  }
  if (namespaceGuessed) description.risks = [...(risks ?? []), guessRisk(incident, placement)];
  const instance = digest([namespaceUids, targetUid], 12);
  return { verdict: 'fault', description, plan, grace, namespaceGuessed, instance, ...ruling };
}

/** Confirms an incident in live state, and asks policy about its plan. It changes nothing in the cluster. */
export async function assess(situation: Situation, place: () => Promise<Placement>): Promise<Assessment> {
  const { incident, cluster } = situation;
  let assessment: Assessment;
  try {
    assessment = await judge(situation, await place());
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    const advice = `It cannot be confirmed. ${error.message} Check the chart value repairer.readNamespaces.`;
    assessment = needsHuman(
      situation,
      { summary: incident.description.summary, advice },
      !incident.evidence.some(isKnown),
    );
  }
  return assessment.verdict === 'fault' ? { ...assessment, clusterUid: cluster.uid } : assessment;
}
