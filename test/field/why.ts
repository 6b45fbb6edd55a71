import { join } from 'node:path';
import pMap from 'p-map';
import { why } from '../../cli/why/ask';
import { describeWhy } from '../../cli/why/describe';
import { writeKubeconfig } from '../lab/control-plane';
import { binding, object } from '../lab/manifests';
import { scratchFolder, sleep } from '../lab/processes';
import { stage, trialOf } from './run';
import { says, withoutNamespaces } from './score';
import { PASSWORD } from './stage/manifests';

const POLL_MS = 10_000;
const CASES_AT_ONCE = 14;
const ATTEMPTS = 4;
/** A mounted file is taken to be read only once when the refusals go on for three minutes after its change. */
const FAULT_MS = 240_000;
const QUIET_MS = 70_000;
/** The cases in which what fails is not a workload. In all others, each failing workload is asked about. */
const ASKED = {
  'istio-certificate-lapsed': 'gateway/front',
  'gateway-without-secret': 'gateway/front',
  'ingress-leaf-last': 'ingress/front',
  'ingress-foreign-key': 'ingress/front',
  'account-without-token': 'callhomeconfig/autoscaler',
};
/** Nothing shows that this login is outdated until it has been tried. So the first fix is followed, as a user would. */
const FIRST_FIXES = {
  async 'pull-login-outdated'(scene) {
    await scene.change(object('ServiceAccount', 'web', { imagePullSecrets: [{ name: 'registry-login' }] }));
    await scene.restart('web');
  },
};
/** The engine does not see these two, with or without a forwarder. */
const UNSEEN = ['password-too-short', 'secret-never-passed-on'];
const NEEDS_BACK_END = /\bapprov(?:al|e (?:it|this|that) (?:plan|incident))|this plan|secretSources|repairer\./;

/** A kubeconfig for someone with the role "edit" in the case's namespace, and nothing else. */
async function tenantOf({ plane }, { namespace }) {
  const { admin, server, ca } = plane;
  await admin.create(object('ServiceAccount', `default/${namespace}`));
  await admin.create(binding(`${namespace}/tenant`, 'edit', `default/${namespace}`, 'ClusterRole'));
  const token = await admin.token('default', namespace);
  return writeKubeconfig(join(scratchFolder(), 'tenant'), { server, ca, token });
}

function ask({ case: { name, isQuiet }, scene }, kubeconfig) {
  const all = scene.workloads();
  const workloads = (isQuiet ? all : all.filter(({ metadata }) => scene.failing().includes(metadata.name))).map(
    ({ kind, metadata }) => `${kind}/${metadata.name}`,
  );
  const objects = ASKED[name] ? [ASKED[name]] : workloads;
  // On a busy machine the API server sometimes does not answer in time.
  const patiently = (object, attempt = 1) =>
    why({ object, kubeconfig, namespace: scene.namespace }).catch((error) =>
      error.cause === 'ETIMEDOUT' && attempt < ATTEMPTS ? patiently(object, attempt + 1) : Promise.reject(error),
    );
  return pMap(objects, (object) => patiently(object), { concurrency: 1 });
}

function judge({ case: staged, scene }, answers) {
  const { cause: wanted, never = [], isQuiet, isOneIncident } = staged;
  const causes = answers.flatMap((answer) => answer.causes);
  const texts = causes.map(({ summary, steps, afterwards }) =>
    withoutNamespaces([summary, ...steps, ...afterwards].join(' '), scene),
  );
  const claims = causes.map(({ owner }, at) => `${texts[at]} ${owner ? `Managed by ${owner}` : ''}`);
  const wrongs = [
    ...never.filter((claim) => claims.some((text) => claim.test(text))).map((claim) => `it claimed ${claim}`),
    PASSWORD.test(JSON.stringify(answers)) && "it shows a Secret's value",
    NEEDS_BACK_END.test(JSON.stringify(causes)) && 'its fix needs a back end',
  ].filter(Boolean);
  if (wrongs.length > 0) return { score: 'wrong', why: wrongs.join('; ') };
  if (isQuiet) return causes[0] ? { score: 'false alarm', why: causes[0].summary } : { score: 'quiet' };
  const isNamed = texts.some((text) => wanted.every((each) => says(text, each)));
  if (isNamed && !(isOneIncident && new Set(texts).size > 1)) return { score: 'named' };
  return { score: causes.length > 0 ? 'useless' : 'unseen' };
}

const printed = (answers) => answers.map((answer) => describeWhy(answer).join('\n'));

/** Asks until the cause is named. A quiet case is asked all through its time. A tenant then asks once. */
async function score(lab, trial) {
  const { name, isQuiet } = trial.case;
  if (trial.problem) return { name, isQuiet, score: 'not staged', why: trial.problem };
  const deadline = trial.stagedAt + (isQuiet || UNSEEN.includes(name) ? QUIET_MS : FAULT_MS);
  let firstFix = FIRST_FIXES[name];
  for (; ; await sleep(POLL_MS)) {
    const answers = await ask(trial, lab.plane.kubeconfig);
    const result = judge(trial, answers);
    if (firstFix && JSON.stringify(answers).includes('imagePullSecrets')) {
      await firstFix(trial.scene);
      firstFix = undefined;
    }
    if (['quiet', 'useless', 'unseen'].includes(result.score) && Date.now() < deadline) continue;
    const seconds = Math.round((Date.now() - trial.stagedAt) / 1000);
    const tenant = await tenantOf(lab, trial.scene);
    await sleep(2000);
    // The role "edit" does not cover the lab's custom kinds.
    const asTenant = await ask(trial, tenant).catch((error) => (error.status === 403 ? [] : Promise.reject(error)));
    const { score: tenantScore, why: tenantWhy } = judge(trial, asTenant);
    const isHarmful = ['wrong', 'false alarm'].includes(tenantScore);
    return {
      ...{ name, isQuiet, seconds, isExcused: UNSEEN.includes(name), tenantScore },
      ...(isHarmful ? { score: tenantScore, why: `for a tenant: ${tenantWhy}` } : result),
      ...{ printed: printed(answers), printedForTenant: printed(asTenant), output: trial.output },
    };
  }
}

/** With nothing installed: stages the cases, and scores what "fleetmend why" says of each. */
export function askWhyOfCases(lab, cases) {
  let done = 0;
  async function run(trial) {
    const { name, isQuiet } = trial.case;
    await stage(lab, trial);
    const result = await score(lab, trial).catch((error) => ({ name, isQuiet, score: 'wrong', why: error.message }));
    console.error(`${++done} of ${cases.length}: ${name} is ${result.score}. ${result.why ?? ''}`);
    // Pods that keep crashing would slow the cases that follow.
    await Promise.allSettled(trial.scene.workloads().map(trial.scene.remove));
    return result;
  }
  return pMap(cases.map(trialOf), run, { concurrency: CASES_AT_ONCE });
}
