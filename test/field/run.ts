import pMap from 'p-map';
import { sleep } from '../lab/processes';
import { falseClaimsIn, isNamed, isSaidToBeOver, scoreOf, standingIn, wasRaised, wasRepaired } from './score';
import { sceneFor } from './stage/scene';

const POLL_MS = 3000;
/** Two minutes for a running pod's log to be sampled, the grace period of one minute, and some to spare. */
const QUIET_MS = 200_000;
/** That, and time for a repair and for the workload to recover. */
const FAULT_MS = 300_000;
/** How long a good result must stay as it is. */
const STEADY_MS = 20_000;
/** How long an incident may outlast a person's fix and a recheck. */
const RECHECK_MS = 60_000;
export const STAGED_AT_ONCE = 16;

/** Stages a case, and proves that it is what it claims to be. */
export async function stage(lab, trial) {
  const { name, symptom, isQuiet, fails = !isQuiet } = trial.case;
  const scene = await sceneFor(lab, name);
  trial.scene = scene;
  try {
    await trial.case.stage(scene);
    if (symptom) await scene.untilLogged(symptom);
    await scene.until(() => scene.works() !== fails, fails ? 'a workload fails' : 'the workloads work');
    trial.generations = await scene.generations();
  } catch (error) {
    trial.problem = error.message;
  }
  trial.output = scene.output().slice(-3000);
  trial.stagedAt = Date.now();
}

export const trialOf = (staged) => ({ case: staged, incidents: [], approved: new Set(), wrongs: new Set() });

/** Does what a person would, and waits until the workload works. */
async function fixAsPerson({ case: staged, scene }) {
  await staged.fix(scene);
  // These only save the wait for a back-off.
  for (const { metadata, status } of await scene.admin.list('ReplicaSet', scene.namespace))
    if (status.conditions)
      await scene.admin.patch('ReplicaSet', scene.namespace, metadata.name, {
        metadata: { annotations: { retry: 'now' } },
      });
  for (const name of scene.failing()) await scene.restart(name);
  await scene.until(scene.works, 'the fix has worked');
}

/** With no fleetmend: proves that each case stages, that each fault lasts, and that a person can end it. */
export async function stageCases(lab, cases) {
  const trials = cases.map(trialOf);
  await pMap(trials, (trial) => stage(lab, trial), { concurrency: STAGED_AT_ONCE });
  await sleep(STEADY_MS);
  return Promise.all(
    trials.map(async (trial) => {
      const { name, isQuiet } = trial.case;
      try {
        if (trial.problem) throw new Error(trial.problem);
        if (!isQuiet && trial.scene.works()) throw new Error('It recovered by itself.');
        if (!isQuiet) await fixAsPerson(trial);
        return { name, isQuiet, score: 'staged', output: trial.output };
      } catch (error) {
        return { name, isQuiet, score: 'not staged', why: error.message, output: trial.scene.output().slice(-3000) };
      }
    }),
  );
}

/** A cluster-scoped object has its case's name. */
const isAbout = ({ target, scope, evidence }, { namespaces }) =>
  [target.namespace, target.name, scope, ...evidence.map(({ origin }) => origin.namespace)].some((name) =>
    namespaces.includes(name),
  );

async function approveOffers(fleetmend, trial) {
  for (const { id, state, revision, plan, approval } of trial.incidents) {
    if (state !== 'awaiting-approval' || !plan || approval) continue;
    const { status } = await fleetmend.request('POST', `/v1/incidents/${id}/approve`, { planHash: plan.hash });
    if (status < 300) trial.approved.add(`${id} ${revision}`);
  }
}

/** For a case that checks whether an incident follows its workload. */
async function fixAndRecheck(fleetmend, trial) {
  trial.wasFixedByPerson = true;
  await fixAsPerson(trial);
  trial.generations = await trial.scene.generations();
  for (const { id } of standingIn(trial)) await fleetmend.call('POST', `/v1/incidents/${id}/recheck`, {});
  for (const deadline = Date.now() + RECHECK_MS; Date.now() < deadline; await sleep(POLL_MS))
    if (standingIn(trial).length === 0) return;
  trial.wrongs.add('it stayed open after the workload was fixed and rechecked');
}

const closedForMs = ({ closedAt }) => (closedAt ? Date.now() - closedAt : 0);

/** Looks at one trial, acts as its user would, and says whether it has had its time. */
async function attend(fleetmend, trial) {
  const { case: staged, scene, incidents, stagedAt } = trial;
  if (!stagedAt || trial.problem) return Boolean(trial.problem);
  await approveOffers(fleetmend, trial);
  const works = scene.works();
  const isClosedTooSoon = !staged.isQuiet && !works && isSaidToBeOver(trial);
  trial.closedAt = isClosedTooSoon ? (trial.closedAt ?? Date.now()) : undefined;
  for (const claim of falseClaimsIn(trial, closedForMs(trial))) trial.wrongs.add(claim);

  const age = Date.now() - stagedAt;
  const isUnderWay = incidents.some(({ state, busy }) => busy || ['open', 'awaiting-approval'].includes(state));
  if (staged.isQuiet) return age > (isUnderWay ? FAULT_MS : QUIET_MS);
  if (staged.checksRecheck && !trial.wasFixedByPerson && isNamed(trial)) {
    trial.isRechecking = true;
    fixAndRecheck(fleetmend, trial)
      .catch((error) => Object.assign(trial, { problem: error.message }))
      .finally(() => Object.assign(trial, { isRechecking: false }));
  }
  const mayYetRecover = incidents.some(wasRepaired) && !staged.needs;
  const isGood = !isUnderWay && (works || (isNamed(trial) && !mayYetRecover));
  trial.goodAt = isGood ? (trial.goodAt ?? Date.now()) : undefined;
  return !trial.isRechecking && (age > FAULT_MS || Date.now() - trial.goodAt > STEADY_MS);
}

const textsOf = ({ repair, code, state, target, summary, advice, owner, risks, recovery, plan, history }) => ({
  ...{ repair, code, state, target, summary, advice, owner, risks, recovery },
  steps: plan?.steps.map(({ description }) => description),
  history: history.map(({ at, state, reason }) => `${at} ${state}: ${reason}`),
});

async function resultOf(trial, writesIn) {
  const { case: staged, scene } = trial;
  if (!trial.problem && (await scene.generations()) !== trial.generations) scene.harms.add('a workload was edited');
  const writes = writesIn(scene.namespaces);
  return {
    ...{ name: staged.name, isQuiet: staged.isQuiet, ...scoreOf(trial, writes) },
    ...{ approvals: trial.approved.size, writes, incidents: trial.incidents.map(textsOf) },
    stagedAt: new Date(trial.stagedAt),
    seconds: trial.goodAt && Math.round((trial.goodAt - trial.stagedAt) / 1000),
    output: trial.output,
  };
}

/**
 * Stages cases side by side under a running fleetmend, approves what it offers, and scores each.
 * `strays` are the incidents that belong to no case. With no `writesIn`, needless writes are not looked for.
 */
export async function runCases(lab, fleetmend, cases, writesIn = () => []) {
  const trials = cases.map(trialOf);
  const staging = pMap(trials, (trial) => stage(lab, trial), { concurrency: STAGED_AT_ONCE });
  async function watch() {
    for (;;) {
      await sleep(POLL_MS);
      const incidents = await fleetmend.incidents();
      for (const trial of trials)
        trial.incidents = incidents.filter((each) => trial.scene && isAbout(each, trial.scene));
      const settled = await pMap(trials, (trial) => attend(fleetmend, trial), { concurrency: 1 });
      if (settled.every(Boolean)) return incidents;
    }
  }
  const [incidents] = await Promise.all([watch(), staging]);
  const strays = incidents.filter((each) => wasRaised(each) && !trials.some(({ scene }) => isAbout(each, scene)));
  return { results: await pMap(trials, (trial) => resultOf(trial, writesIn)), strays: strays.map(textsOf) };
}
