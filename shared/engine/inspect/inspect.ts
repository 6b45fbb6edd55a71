import { isNamespaceKnown } from '../../findings/namespaces';
import type { Fact } from '../../findings/schema';
import type { OwnKind } from '../../graph/own-kinds';
import { digest, some } from '../../util/text';
import { fromOutside, joined, naming, textOf, type Words, withoutMarksFor } from '../../util/words';
import { isFromDeployer } from '../clues/same-name';
import { withOwnKinds } from '../graph/served';
import { describeRef, hasStatus, type KubeError, type KubeReader, overlaps, whyUnreadable } from '../kube';
import type { COMMON_CODES } from '../repairs/registry';
import type { Claim, Diagnosis, Evidence, Healthy, Inspection, Outcome, Proposal, Repair } from '../repairs/repair';
import { healthy, mapTexts, namespacesOfFact, quiet, type Subject } from '../repairs/repair';
import { type RestartContext, type RestartWords, stillDown, withRestarts } from '../restarts/add-restarts';
import { stillWanted } from '../scan/still-wanted';
import { rightsOf } from '../steps/plan';
import { preflight } from '../steps/preflight';
import type { Rehearser } from '../steps/step';
import { affectedBy } from './affected';
import { type Elsewhere, reportsAboutOtherClusters } from './other-clusters';
import { type HandOver, type Resolution, resolveNamespace } from './resolve-namespace';

/** How far the reports behind a fault can be relied on. */
export interface Reliability {
  /** Whether they come from what a plan would change. */
  trusted: boolean;
  fromDeployer: boolean;
  /** Set when none of them makes the target's namespace certain. */
  namespaceGuessed: boolean;
}

interface ConfirmedPlan extends Proposal, Reliability {
  /** See `Run.instance`. */
  instance: string;
  restartWords?: RestartWords;
}

export type NamespaceLabels = { name: string; labels: Record<string, string> }[];

export type Confirmed = (ConfirmedPlan | (Diagnosis & Reliability)) & { namespaceLabels?: NamespaceLabels };

export type Inspected = (Healthy | Confirmed) & { handOvers: HandOver[] };

interface InspectOptions
  extends Partial<
    Pick<Inspection, 'secretSources' | 'rejectedRights' | 'rejectedElsewhere' | 'leftOut' | 'shown' | 'granted'>
  > {
  /** Only a rehearsal needs `create` and `patch`. */
  kube: KubeReader | Rehearser;
  now: number;
  /** The users' own rows for the graph. */
  kinds?: OwnKind[];
  /** Where earlier reports like these were dealt with. */
  handledIn?: string;
  /** Whether to look for another plan, in less reliable evidence, before giving one with a rejected right. */
  avoidsRejected?: boolean;
  /** Whether to ask the cluster if it would let the plan through. One that it would refuse becomes a diagnosis. */
  rehearse?: boolean;
  /** A plan that the cluster has been found to allow already. */
  rehearsedPlan?: string;
  /** False for a person's own kubeconfig, which the chart's admission policy does not judge. */
  asksChart?: boolean;
  /** Set by a scan, which has only now seen that something names the target. */
  isJustScanned?: boolean;
  whyNoRestartIn?: RestartContext['whyNoRestartIn'];
  /** Set if a person will do by hand whatever is found. Restarts are then planned whether or not the caller may evict. */
  isForPerson?: boolean;
}

/** All that an inspection is told, as plain data, so that it can be made elsewhere. */
export interface InspectRequest
  extends Omit<InspectOptions, 'kube' | 'now' | 'asksChart' | 'isJustScanned' | 'whyNoRestartIn' | 'isForPerson'> {
  subject: Subject;
  evidence: Evidence[];
}

interface Inquiry extends InspectOptions {
  repair: Repair;
  claim: Claim;
  reports: Evidence[];
}

/** The namespaces that a fault concerns: its target's, and the one that a grant would go in. */
export const namespacesOf = ({ target, scope }: Claim): string[] => [
  ...new Set([target.namespace, scope].filter((namespace) => namespace !== undefined)),
];

const isCertain = ({ target }: Claim, { fact, origin }: Evidence): boolean =>
  target.clusterScoped ?? isNamespaceKnown(fact, origin);

const isForeseen = ({ origin }: Evidence): boolean => origin.source === 'scan';

const reliabilityOf = (claim: Claim, evidence: Evidence[]): Reliability => ({
  trusted: evidence.every(({ trusted }) => trusted),
  fromDeployer: evidence.some(isFromDeployer),
  namespaceGuessed: !evidence.some((each) => isCertain(claim, each)),
});

/** What a report alone says is broken. */
export function reportedSummary(repair: Repair | undefined, claim: Claim, fact: Fact | undefined): Words {
  const explained = fact && repair?.explain(fact);
  if (!explained) return describeRef(claim.target);
  return withoutMarksFor(namespacesOf(claim), naming(namespacesOfFact(fact), textOf(explained.summary)));
}

/** For a fault that is known only from what was reported. */
function unconfirmed(
  { repair, claim }: Inquiry,
  reports: Evidence[],
  code: keyof typeof COMMON_CODES,
  advice: Words,
): Confirmed {
  const summary = reportedSummary(repair, claim, reports.at(-1)?.fact);
  return { verdict: 'diagnosis', code, summary, advice, ...reliabilityOf(claim, reports) };
}

/** The most reliable evidence is looked at alone and first, so that no other text can widen or block its plan. */
async function askRepair(inquiry: Inquiry, resolution: Resolution): Promise<[Outcome, Evidence[]]> {
  const { repair, claim, kube, now, secretSources = [], rejectedRights = [], rejectedElsewhere = [] } = inquiry;
  const { leftOut = [], granted = [], shown } = inquiry;
  const rights = { rejectedRights, rejectedElsewhere, leftOut, shown, granted };
  const inspection = { ...claim, ...rights, kube, now, secretSources, hasPolicy: inquiry.secretSources !== undefined };
  const complaints = resolution.evidence.filter((each) => !isForeseen(each));
  const tiers = [true, false]
    .flatMap((trusted) =>
      [true, false].map((certain) =>
        complaints.filter((each) => each.trusted === trusted && isCertain(claim, each) === certain),
      ),
    )
    .concat([resolution.evidence.filter(isForeseen)]);
  let result: [Outcome, Evidence[]] = [
    resolution.reason ? healthy(resolution.reason) : quiet('Nothing has reported it for a week. It was not repaired.'),
    [],
  ];
  for (const evidence of tiers.filter(({ length }) => length > 0)) {
    const { forOthers = [], ...outcome }: Outcome & Pick<Healthy, 'forOthers'> = await repair.inspect({
      ...inspection,
      evidence,
    });
    resolution.handOvers.push(...forOthers.map((each) => ({ evidence: each })));
    const offered = inquiry.avoidsRejected && outcome.verdict === 'plan' ? rightsOf(outcome.plan) : [];
    const isUnwanted = offered.some((right) => rejectedRights.some((each) => overlaps(each, right)));
    if (outcome.verdict !== 'healthy' && !isUnwanted) return [outcome, evidence];
    if (result[0].verdict === 'healthy') result = [outcome, evidence];
  }
  return result;
}

/** What to do about a refusal by the cluster, in terms of the chart. */
function adviceOn(error: KubeError, { repair, claim: { variant = '' } }: Inquiry): Words {
  const refusal = fromOutside(error.message);
  if (error.refusedBy === 'chart') return joined(refusal, 'If the chart is older than the back end, upgrade it.');
  if (error.refusedBy !== 'rbac') return refusal;
  const values = repair.needs
    .filter(({ exceptFor }) => !exceptFor?.includes(variant))
    .map(({ chartValue }) => `${chartValue}=true`);
  return joined(refusal, `In the chart, set ${values.join(' and ')}, and check that its "namespaces" cover this one.`);
}

function guessRisk({ target }: Claim, { others }: Resolution): Words {
  const guess = `The report does not say which namespace it means, and ${target.namespace} is fleetmend's best guess.`;
  return joined(
    guess,
    others.length > 0 && naming(others, `A ${target.kind} of that name that fits it is also in ${some(others)}.`),
  );
}

async function addRestarts(
  found: Proposal | Diagnosis,
  inquiry: Inquiry,
  evidence: Evidence[],
): ReturnType<typeof withRestarts> {
  const context = { ...inquiry, target: inquiry.claim.target, evidence };
  if (!inquiry.isForPerson) return withRestarts(found, context);
  const outcome = await withRestarts(found, { ...context, kube: { ...inquiry.kube, allows: async () => true } });
  // A diagnosis that becomes a plan loses its advice, which a person still needs.
  return outcome.verdict === 'plan' ? { ...outcome, advice: found.advice } : outcome;
}

async function confirm(inquiry: Inquiry, resolution: Resolution): Promise<Healthy | Confirmed> {
  const { claim, reports, kube, rehearse, rehearsedPlan, isJustScanned, asksChart = true } = inquiry;
  const names = resolution.evidence.length > 0 ? namespacesOf(claim) : [];
  const namespaceUids: string[] = [];
  const namespaceLabels: NamespaceLabels = [];
  for (const name of names) {
    const namespace = await kube.get({ kind: 'Namespace', name });
    if (!namespace) return healthy(`There is no namespace ${name}.`);
    if (namespace.metadata.deletionTimestamp) return healthy(`The namespace ${name} is being deleted.`);
    namespaceUids.push(namespace.metadata.uid);
    namespaceLabels.push({ name: namespace.metadata.name, labels: namespace.metadata.labels ?? {} });
  }
  const [found, evidence] = await askRepair(inquiry, resolution);
  if (found.verdict === 'healthy') {
    const down = await stillDown(inquiry);
    if (down) return { ...down, ...reliabilityOf(claim, reports), namespaceLabels };
    if (!resolution.advice) return found;
    const uncertain = reports.filter((each) => !isCertain(claim, each));
    return {
      ...unconfirmed(inquiry, uncertain, 'namespace-unknown', resolution.advice),
      namespaceGuessed: true,
      mayClear: true,
    };
  }
  const reliability = reliabilityOf(claim, evidence);
  const outcome = isJustScanned ? found : await addRestarts(found, inquiry, evidence);
  if (!isJustScanned && !inquiry.isForPerson)
    outcome.workloads ??= await affectedBy(kube, claim.target, resolution.evidence);
  if (outcome.verdict === 'diagnosis') return { ...outcome, ...reliability, namespaceLabels };

  const askBecause =
    outcome.askBecause ??
    (evidence.every(isForeseen) ? 'A scan found this, and no client has complained yet.' : undefined);
  const confirmed = {
    ...outcome,
    askBecause,
    ...reliability,
    namespaceLabels,
    instance: digest([namespaceUids, outcome.targetUid], 12),
  };
  const isRehearsed = rehearse && 'create' in kube && outcome.plan.hash !== rehearsedPlan;
  const refused = isRehearsed && (await preflight(outcome.plan, kube, asksChart));
  if (refused) return { ...confirmed, verdict: 'diagnosis', advice: adviceOn(refused, inquiry) };
  if (!reliability.namespaceGuessed) return confirmed;
  return { ...confirmed, risks: [...(outcome.risks ?? []), guessRisk(claim, resolution)] };
}

async function lookHere(inquiry: Inquiry): Promise<Inspected> {
  const { repair, claim, reports, kube, isJustScanned } = inquiry;
  const standing = isJustScanned ? reports : await stillWanted(kube, claim.target, reports);
  if (standing.length === 0 && reports.length > 0)
    return { ...healthy('Nothing that runs names it any longer.'), handOvers: [] };
  const resolution = await resolveNamespace(repair, claim.target, standing, inquiry);
  return { ...(await confirm(inquiry, resolution)), handOvers: resolution.handOvers };
}

function inOtherCluster(inquiry: Inquiry, { evidence, explanation, isFailing }: Elsewhere): Healthy | Confirmed {
  if (!isFailing) return healthy(explanation);
  const advice =
    'fleetmend changes nothing here for it. Put it right in that cluster, or add that cluster to fleetmend.';
  const diagnosis = unconfirmed(inquiry, [evidence], 'other-cluster', advice);
  return { ...diagnosis, summary: joined(diagnosis.summary, explanation), mayClear: true };
}

async function lookInto(inquiry: Inquiry): Promise<Inspected> {
  const { kube, reports } = inquiry;
  try {
    const elsewhere = await reportsAboutOtherClusters(kube, reports);
    const local = reports.filter((each) => !elsewhere.some(({ evidence }) => evidence === each));
    const here = await lookHere({ ...inquiry, reports: local });
    const other = elsewhere.find(({ isFailing }) => isFailing) ?? (local.length === 0 ? elsewhere[0] : undefined);
    return other && here.verdict === 'healthy'
      ? { ...inOtherCluster(inquiry, other), handOvers: here.handOvers }
      : here;
  } catch (error) {
    const why = whyUnreadable(error);
    if (!why) throw error;
    const code = hasStatus(error, 403) ? 'inspection-forbidden' : 'inspection-too-large';
    return { ...unconfirmed(inquiry, reports, code, joined('It cannot be confirmed.', why)), handOvers: [] };
  }
}

/** Looks in live state for what was reported, and answers healthy, a diagnosis or a plan. It changes nothing. */
export async function inspect(
  repair: Repair,
  claim: Claim,
  reports: Evidence[],
  options: InspectOptions,
): Promise<Inspected> {
  const { target, scope, variant } = claim;
  const inspected = await lookInto({
    ...options,
    kube: withOwnKinds(options.kube, options.kinds),
    repair,
    reports,
    claim: { target, scope, variant },
  });
  const simplified = (words: Words): Words => withoutMarksFor(namespacesOf(claim), words);
  return inspected.verdict === 'healthy'
    ? { ...inspected, reason: simplified(inspected.reason) }
    : ({ ...inspected, ...mapTexts(inspected, simplified) } as Inspected);
}
