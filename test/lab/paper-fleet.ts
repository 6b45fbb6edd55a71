import { clusters } from '../../shared/domain/fleet/clusters';
import { pauseIn } from '../../shared/domain/fleet/pauses';
import { refusedBy } from '../../shared/domain/incident/assessment';
import { newIncident } from '../../shared/domain/incident/incident';
import { incidents } from '../../shared/domain/incident/stored';
import { wouldStart } from '../../shared/domain/incident/transitions/on-assessment';
import { transition } from '../../shared/domain/incident/transitions/transition';
import { currentPolicy } from '../../shared/domain/policy/stored';
import { audienceOf } from '../../shared/domain/policy/teams';
import { inspectAndRule } from '../../shared/domain/reconcile/inspect-and-rule';
import { advanceRollout } from '../../shared/domain/rollouts/rollout-steps';
import { rollouts } from '../../shared/domain/rollouts/rollouts';
import { fixFor } from '../../shared/engine/repairs/rbac/describe';
import { proposeGrant } from '../../shared/engine/repairs/rbac/propose';
import { rightsOf } from '../../shared/engine/steps/plan';
import { queueEvent, workshop } from './workshop';

// Faults for tests and pictures of the console. The handlers, store, policy, transitions and planning of grants are the
// product's. No cluster stands behind them: the test says what an inspection finds, and how a run ends.

const NO_RBAC = { roles: [], bindings: [], roleAt: () => undefined };
const CONFIRMED = { trusted: true, fromDeployer: false, namespaceGuessed: false, instance: 'one', handOvers: [] };

export const WAVES = {
  waves: ['staging', 'prod'].map((env) => ({ name: env, clusterLabels: { env } })),
  soakSeconds: 3600,
};

const workloadAt = (namespace, name, pods = 3, working = 0, trouble = 'crashing') => ({
  ...{ kind: 'Deployment', namespace, name, pods, working },
  trouble: working < pods ? trouble : undefined,
});

/** A Deployment whose account, of the same name, is denied some rights, such as "list secrets" or "get secrets db". */
export function deniedRights(path, wanted = ['list pods'], ...pods) {
  const [namespace, name] = path.split('/');
  const target = { kind: 'ServiceAccount', namespace, name };
  const subject = { repair: 'rbac', target, scope: namespace, variant: 'other' };
  const rights = wanted
    .map((each) => each.split(' '))
    .map(([verb, resource, name]) => ({ verb, resource, namespace, name }));
  const denials = rights.map((right) => ({ right }));
  async function inspect({ leftOut = [], ...request }) {
    const outcome = await proposeGrant({ ...subject, ...request, leftOut, denials, rbac: NO_RBAC, own: [] });
    const places = {
      roles: [{ object: { kind: 'Role', namespace, name }, scope: namespace, has: [], isOfSameRelease: true }],
    };
    const fix = fixFor(path, rightsOf(outcome.plan), undefined, places);
    return { ...outcome, fix, workloads: [workloadAt(namespace, name, ...pods)] };
  }
  return { subject, inspect, facts: rights.map((right) => ({ kind: 'rbac-denied', serviceAccount: path, ...right })) };
}

/** A Deployment that reads a key which its Secret lacks. There is no plan for that. */
export function missingKey(path, secret = 'db', key = 'password') {
  const [namespace, name] = path.split('/');
  const target = { kind: 'Secret', namespace, name: secret };
  const outcome = {
    ...{ verdict: 'diagnosis', code: 'secret-key-missing' },
    summary: `Secret ${namespace}/${secret} has no key ${key}.`,
    advice: 'Add the key to the Secret, or correct the name that the workload reads.',
    fix: {
      note: 'Add the key where the Secret is made.',
      manifests: [
        { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: secret }, stringData: { [key]: '' } },
      ],
    },
    workloads: [workloadAt(namespace, name, 2, 0, 'cannot-start')],
  };
  const facts = [{ kind: 'secret-key-missing', namespace, name: secret, key }];
  return { subject: { repair: 'missing-secret', target }, inspect: () => outcome, facts };
}

/** A back end whose clusters are named like `prod-eu`, and have the first word as their label `env`. */
export async function paperFleet(names, policy = {}, beganAgo = 0) {
  const shop = workshop();
  shop.skip(-beganAgo);
  const { ports } = shop;
  const faults = new Map();
  const agentTokens = new Map();
  const apply = (id, ...events) =>
    incidents.update(ports, id, (before) =>
      events.reduce((each, event) => transition(each, event, ports.now()), before),
    );

  /** Inspects an incident, and starts its run if it may. */
  async function look({ id }) {
    const incident = await apply(id, { type: 'passBegan' });
    const [cluster, policy, pause, now] = [
      await clusters.get(ports, incident.cluster),
      await currentPolicy(ports),
      await pauseIn(ports, incident.cluster),
      ports.now(),
    ];
    const inspect = async (request) => ({ ...(await faults.get(id).inspect(request)), ...CONFIRMED });
    const { assessment } = await inspectAndRule(
      { incident, cluster, policy, now, voided: [], rejectedElsewhere: [] },
      inspect,
    );
    const consent = wouldStart(incident, assessment, now);
    const clearance = pause ? refusedBy(pause) : { granted: true, run: `run-${now}`, approved: consent === 'approved' };
    return apply(id, { type: 'assessed', assessment, clearance: consent && clearance }, { type: 'released' });
  }

  /** Stores a confirmed fault. */
  async function add(cluster, fault) {
    const { subject, facts } = fault;
    const made = newIncident(cluster, subject, '', ports.now());
    const audience = audienceOf(await currentPolicy(ports), await clusters.get(ports, cluster), subject);
    const origin = { source: 'logs', kind: 'Pod', namespace: subject.target.namespace, name: 'app-7d9c5-x2k4p' };
    const reported = facts.reduce((incident, fact, at) => {
      const finding = { series: `s${at}`, total: 12, fact, origin };
      return transition(incident, { type: 'reported', finding, trusted: true }, ports.now());
    }, made);
    faults.set(made.id, fault);
    await incidents.create(ports, made.id, { ...reported, audience });
    return look(made);
  }

  /** Tells a repaired incident how many of its workload's pods work. */
  async function seePods({ id }, working) {
    const [{ namespace, name, pods }] = (await incidents.get(ports, id)).description.workloads;
    return apply(id, { type: 'workloadsSeen', workloads: [workloadAt(namespace, name, pods, working)] });
  }

  /** Carries out an approved plan, or with `failure`, has it fail. */
  async function run(incident, { failure, working = 3 } = {}) {
    const { id, runs, plan } = await look(incident);
    const changes = failure ? { phase: 'reverted', failure } : { phase: 'applied', done: plan.steps.length };
    await apply(id, { type: 'journalled', run: runs.at(-1).id, changes }, { type: 'finished' }, { type: 'released' });
    return failure ? incidents.get(ports, id) : seePods({ id }, working);
  }

  /** Takes each rollout as far as it goes without a run. */
  async function advance() {
    for await (const { id } of rollouts.all(ports))
      for (let step = 0; step < 6; step++) await advanceRollout(ports, id);
  }

  const approve = ({ id, plan }, token) =>
    shop.call('POST', `/v1/incidents/${id}/approve`, { planHash: plan.hash }, token);

  async function approveAll(members) {
    const plans = Object.fromEntries(members.map(({ id, plan }) => [id, plan.hash]));
    const rollout = await shop.call('POST', `/v1/groups/${members[0].fingerprint}/approve`, { plans });
    for (let step = 0; step < 6; step++) await advanceRollout(ports, rollout.id);
    return rollout;
  }

  const addEverywhere = async (fault, where = names) => Promise.all(where.map((name) => add(name, fault)));

  for (const name of names) {
    const terms = { connection: 'agent', mode: 'enforce', labels: { env: name.split('-')[0] } };
    const { clusterToken, agentToken } = await shop.call('PUT', `/v1/clusters/${name}`, terms);
    shop.tokens.set(name, clusterToken);
    agentTokens.set(name, agentToken);
  }
  await shop.policy(policy);
  await shop.handlers.sweep({}, {});
  while (shop.wakeUps.length > 0)
    for (const wakeUp of shop.wakeUps.splice(0))
      if (['backfills', 'rechecks'].includes(wakeUp.collection)) await shop.handlers.remediate(queueEvent(wakeUp), {});
  await shop.beat();
  return Object.assign(shop, {
    add,
    addEverywhere,
    look,
    apply,
    run,
    seePods,
    advance,
    approve,
    approveAll,
    agentTokens,
  });
}
