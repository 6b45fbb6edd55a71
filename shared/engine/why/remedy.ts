import { troubleOf, workloadOf } from '../../findings/pods';
import { distinct } from '../../util/text';
import { textOf } from '../../util/words';
import { nameOrBlank } from '../clues/advice';
import { commandToCreate } from '../clues/secret-commands';
import type { Pod } from '../clues/workloads';
import { diffOf } from '../edits/describe';
import type { Confirmed } from '../inspect/inspect';
import type { Manifest } from '../kube';
import { yamlOf } from '../repairs/fix-yaml';
import { risksOf } from '../repairs/rbac/describe';
import { explainFact } from '../repairs/registry';
import { type Description, type Evidence, mapTexts } from '../repairs/repair';
import { howToRestartByHand } from '../restarts/commands';
import { isReplaceable } from '../restarts/pods';
import { describeStep, kindOf, lastingStepsOf, type Plan, refOfStep, rightsOf, type Step } from '../steps/plan';
import type { FoundCause } from './answer';

// Turns what the engine found into what a person can do by hand. There is no back end here, so nothing can be approved.

type Remedy = Pick<FoundCause, 'summary' | 'owner' | 'steps' | 'diff' | 'yaml' | 'afterwards' | 'risks'>;

export function remedyOfReport({ summary, owner, advice, fix, risks = [] }: Description<string>): Remedy {
  const steps = [advice, fix?.note].flatMap((step) => step || []);
  // The YAML shows a new object better than a diff does.
  const diff = fix?.edits?.some(({ change }) => change !== 'add-object') ? diffOf(fix.edits) : undefined;
  return { summary, owner, steps, diff, yaml: (fix && yamlOf(fix)) || undefined, afterwards: [], risks };
}

/** Only Helm can make its own Secret again. */
function howToRestore(step: Step): string | undefined {
  const { data } = kindOf(step).supplies?.(step) ?? {};
  if (data?.from !== 'helm') return undefined;
  const release = `${nameOrBlank(data.release, 'RELEASE')} -n ${nameOrBlank(refOfStep(step).namespace, 'NAMESPACE')}`;
  return `Upgrade the release again with the same values, and Helm makes the Secret again. If the chart generates a password, that gives a new one. "helm get manifest ${release}" shows the Secret as it was.`;
}

/** For a plan that comes with no advice and no lasting fix. */
function stepsByHand(plan: Plan): string[] {
  return lastingStepsOf(plan).map((step) => howToRestore(step) ?? `${describeStep(step)}.`);
}

/** A fix that is only a part of an object cannot be applied. If the plan is one edit, that says what to do in the cluster. */
function editBeside(plan: Plan, { yaml }: Remedy): string[] {
  const [step, ...more] = lastingStepsOf(plan);
  const isOnlyComments = yaml !== undefined && !/^[^#\n]/m.test(yaml);
  return step && more.length === 0 && isOnlyComments && !kindOf(step).supplies?.(step)
    ? [`${describeStep(step)}.`]
    : [];
}

/** A plan restarts only pods that a controller makes again. A Job or a bare pod that has failed needs a command of its own. */
function howToRunAgain(pods: Pod[], evidence: Evidence[]): string[] {
  return pods
    .filter((pod) => troubleOf(pod) === 'failed' && !isReplaceable(pod))
    .filter(({ metadata }) => evidence.some(({ origin }) => origin.name === metadata.name))
    .slice(0, 1)
    .map((pod) =>
      howToRestartByHand({ ...workloadOf(pod.metadata), namespace: pod.metadata.namespace ?? '', pods: [pod] }, false),
    );
}

export function remedyOf(outcome: Confirmed, evidence: Evidence[], { failingPods }: { failingPods: Pod[] }): Remedy {
  const report = mapTexts(outcome, textOf);
  const remedy = remedyOfReport(report);
  if (outcome.verdict === 'diagnosis') {
    const [manifest] = outcome.code === 'secret-missing' ? (outcome.fix?.manifests ?? []) : [];
    const create = manifest && commandToCreate(manifest as Manifest);
    // A Secret that does not exist has no manifest to add a part to.
    return create ? { ...remedy, steps: [report.advice ?? [], create].flat(), yaml: undefined } : remedy;
  }
  const { plan, restartWords } = outcome;
  // Where a plan comes with advice or a fix, it is only a stopgap. Its own risks are about fleetmend's writes, and are left out.
  const steps = remedy.steps.length > 0 ? [...editBeside(plan, remedy), ...remedy.steps] : stepsByHand(plan);
  const [general] = evidence.flatMap(({ fact }) => explainFact(fact) ?? []);
  const [account] = plan.checks.flatMap((check) => (check.test === 'allowed' ? check.account : []));
  return {
    ...remedy,
    steps: [...steps, ...plan.steps.flatMap((step) => kindOf(step).byHand?.(step) ?? [])],
    afterwards: distinct([...(restartWords?.byHand ?? []).map(textOf), ...howToRunAgain(failingPods, evidence)]),
    risks: account ? risksOf(account, rightsOf(plan)) : (remedy.yaml && general?.risks) || [],
  };
}
