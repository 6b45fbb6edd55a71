import { refusedBy } from '../../shared/domain/incident/assessment';
import { passDueAt } from '../../shared/domain/incident/due';
import { newIncident } from '../../shared/domain/incident/incident';
import { consentOfRun } from '../../shared/domain/incident/parts/active-run';
import { approvalsIn, keyOfApproval } from '../../shared/domain/incident/parts/consent';
import { wouldStart } from '../../shared/domain/incident/transitions/on-assessment';
import { transition } from '../../shared/domain/incident/transitions/transition';
import { policySchema } from '../../shared/domain/policy/schema';
import { viewOf } from '../../shared/domain/queries/view';
import { digestOfConditions, mayWrite, whyNoUpkeep } from '../../shared/domain/reconcile/conditions';
import { inspectAndRule } from '../../shared/domain/reconcile/inspect-and-rule';
import { proposeGrant } from '../../shared/engine/repairs/rbac/propose';
import { rightsOf } from '../../shared/engine/steps/plan';
import { isActive, isApplied } from '../../shared/engine/steps/run';

const target = { kind: 'ServiceAccount', namespace: 'shop', name: 'app' };
const SUBJECT = { repair: 'rbac', target, scope: 'shop', variant: 'other' };
const NO_RBAC = { roles: [], bindings: [], roleAt: () => undefined };
const GIT = [{ provider: 'github', repository: 'shop/manifests', path: 'rbac' }];

const rightTo = (resource) => ({ verb: 'deletecollection', apiGroup: 'example.com', resource, namespace: 'shop' });
const resourcesOf = (plan) => rightsOf(plan).map(({ resource }) => resource);

/**
 * One incident about an account's rights, with no cluster and no store. The product's own transitions, policy and
 * planning run as they do in a pass. Only the account's rights are kept here, as two sets of resource names.
 * `onWrite` hears of each grant, and `spoil` may change the record after each event, as a fault in the product might.
 */
export function paperCluster({ onWrite, spoil = (_before, after) => after }) {
  const world = {
    now: Date.UTC(2030, 0, 1),
    /** What the account's owner has given it. */
    lasting: new Set(),
    /** What fleetmend has given it. */
    patched: new Set(),
    pause: undefined,
    revoked: new Set(),
    policy: undefined,
  };
  let incident = newIncident('a', SUBJECT, 'It is denied.', world.now);
  let [serial, startedOn] = [0, undefined];

  const isDenied = (resource) => !world.lasting.has(resource) && !world.patched.has(resource);
  const voided = () =>
    approvalsIn(consentOfRun(incident) ?? incident.consent)
      .filter(({ by }) => world.revoked.has(by))
      .map(keyOfApproval);
  const conditions = () => ({
    cluster: { name: 'a', mode: 'enforce', labels: {}, createdAt: 0 },
    policy: world.policy,
    pause: world.pause,
    rejectedElsewhere: [],
    voided: voided(),
    readAt: world.now,
  });

  function apply(...events) {
    for (const event of events) incident = spoil(incident, transition(incident, event, world.now), event);
  }

  async function inspect({ evidence, ...request }) {
    const denied = evidence.map(({ fact }) => fact.resource).filter(isDenied);
    const lasting = request.rejectedRights.filter(({ resource }) => world.lasting.has(resource));
    if (denied.length === 0) return { verdict: 'healthy', reason: 'It has its rights.', lasting, handOvers: [] };
    const denials = denied.map((resource) => ({ right: rightTo(resource) }));
    const outcome = await proposeGrant({
      ...SUBJECT,
      leftOut: [],
      ...withValues(request),
      denials,
      rbac: NO_RBAC,
      own: [],
    });
    return { ...outcome, trusted: true, fromDeployer: false, namespaceGuessed: false, instance: 'one', handOvers: [] };
  }

  async function assessAndStart() {
    const { assessment } = await inspectAndRule({ ...conditions(), incident, now: world.now }, inspect);
    const consent = wouldStart(incident, assessment, world.now);
    const clearance = world.pause
      ? refusedBy(world.pause)
      : { granted: true, run: `run-${++serial}`, approved: consent === 'approved' };
    apply({ type: 'assessed', assessment, clearance: consent && clearance });
    startedOn = digestOfConditions(conditions());
  }

  function carryOn(run) {
    const journal = (changes) => apply({ type: 'journalled', run: run.id, changes });
    if (run.phase === 'reverting') {
      for (const resource of resourcesOf(run.plan)) world.patched.delete(resource);
      return journal({ phase: 'reverted' });
    }
    if (!mayWrite(incident, conditions(), startedOn, world.now)) return apply({ type: 'runWithdrawn', run: run.id });
    onWrite(resourcesOf(run.plan));
    for (const resource of resourcesOf(run.plan)) world.patched.add(resource);
    return journal({ phase: 'applied', done: run.plan.steps.length });
  }

  function tendPatch() {
    const runs = incident.runs.filter(isApplied);
    if (runs.length === 0 || incident.state === 'repairing') return;
    const isCovered = runs.flatMap(({ plan }) => resourcesOf(plan)).every((each) => world.lasting.has(each));
    apply({ type: 'reviewed', review: { standings: {}, isCovered } });
    if (!isCovered || whyNoUpkeep(incident, conditions())) return;
    world.patched.clear();
    for (const { id } of runs) apply({ type: 'journalled', run: id, changes: { phase: 'reverted' } });
    apply({ type: 'retirementEnded' });
  }

  /** A pass that starts a run ends before the write, so that people can cut in between the two. */
  async function pass() {
    if ((passDueAt(incident) ?? Infinity) > world.now) return false;
    apply({ type: 'passBegan' });
    if (incident.state === 'repairing') for (const run of incident.runs.filter(isActive).reverse()) carryOn(run);
    else await assessAndStart();
    tendPatch();
    apply({ type: 'finished' }, { type: 'released' });
    return true;
  }

  return {
    world,
    apply,
    pass,
    isDenied,
    voided,
    record: () => incident,
    view: () => viewOf(incident, { now: Date.now() }),
    dueAt: () => passDueAt(incident),
    setPolicy(rule) {
      world.policy = policySchema.parse({ rules: [rule], git: GIT });
    },
    report(resource) {
      const fact = { kind: 'rbac-denied', serviceAccount: 'shop/app', ...rightTo(resource) };
      const finding = { series: resource, total: ++serial, fact, origin: { source: 'logs', namespace: 'shop' } };
      apply({ type: 'reported', finding, trusted: true });
    },
  };
}

const withValues = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
