import { API_VERSIONS, describeRef, pathOf, type Ref } from '../../engine/kube';
import type { UnrecordedRun } from '../../engine/patches/unrecorded';
import type { Subject } from '../../engine/repairs/repair';
import { type Check, makePlan, refOfStep, type Step } from '../../engine/steps/plan';
import { isApplied, type Run } from '../../engine/steps/run';
import { TOKEN_TYPE } from '../../findings/names';
import { distinct } from '../../util/text';
import { dateOf } from '../../util/time';
import type { Cluster } from '../fleet/clusters';
import { fingerprintOf, type Incident, incidentId, newIncident } from '../incident/incident';
import { scheduled } from '../incident/parts/schedule';
import { incidents } from '../incident/stored';
import { MAX_RUNS } from '../incident/transitions/guards';
import { patchSettled } from '../incident/transitions/on-patch';
import type { CorePorts } from '../ports';
import { move } from '../timeline/timeline';

/** What a run could have been about, the likeliest first. */
function subjectsOf({ objects, account }: UnrecordedRun): Subject[] {
  const { kind, namespace, name } = objects.at(-1) as Ref;
  const target = { kind, namespace, name };
  if (kind === 'ServiceAccount') return [{ repair: 'service-account', target }];
  if (kind === 'Secret')
    return [...(account ? [{ repair: 'token', target: account }] : []), { repair: 'missing-secret', target }];
  const scopes = distinct([...objects.map((each) => each.namespace), undefined]);
  return account
    ? ['other', 'events', 'unstated'].flatMap((variant) =>
        scopes.map((scope) => ({ repair: 'rbac', target: account, scope, variant })),
      )
    : [];
}

function runOf(found: UnrecordedRun, subject: Subject, { uid }: Cluster, now: number): Run {
  const { id, objects, account, rights, isLinked, startedAt } = found;
  const steps: Step[] = objects.map(({ kind, ...metadata }) => ({
    op: 'create',
    object: {
      apiVersion: API_VERSIONS[kind],
      kind,
      metadata,
      ...(kind === 'Secret' && account && { type: TOKEN_TYPE }),
    },
  }));
  if (account && isLinked && subject.repair === 'token')
    steps.push({ op: 'linkToken', account, secret: objects[0]?.name ?? '' });
  const checks = rights.map((right): Check => ({ test: 'allowed', account: pathOf(subject.target), right }));
  return {
    ...{ id, plan: makePlan(steps, checks), by: 'an earlier fleetmend', clusterUid: uid },
    ...{ startedAt: Math.min(startedAt, now), phase: 'applied', done: steps.length },
    stepStates: steps.map((_, at) => (at < objects.length ? {} : { linked: 'new' })),
  };
}

function withRun(current: Incident | undefined, cluster: Cluster, subject: Subject, run: Run, now: number): Incident {
  const written = new Set(
    current?.runs.filter(isApplied).flatMap(({ plan }) => plan.steps.map((step) => describeRef(refOfStep(step)))),
  );
  const isKnown =
    current?.runs.some(({ id }) => id === run.id) ||
    run.plan.steps.every((step) => written.has(describeRef(refOfStep(step))));
  if (current && (isKnown || current.state === 'repairing' || current.runs.length >= MAX_RUNS)) return current;
  const summary = `${describeRef(subject.target)} was repaired on ${dateOf(run.startedAt)}, and that incident has expired.`;
  const reason = { code: 'found-by-labels' } as const;
  const incident = current ?? {
    ...move(newIncident(cluster.name, subject, summary, now), 'repaired', reason, now, { notifyLevel: 'silent' }),
    plan: run.plan,
    clusterUid: cluster.uid,
  };
  return patchSettled(scheduled({ ...incident, runs: [run, ...incident.runs] }, { reviewAt: now }), now);
}

/** Adds a run that is known only from its labels to the inventory. It gets an incident, so that it can be undone. */
export async function recordFoundRun(ports: CorePorts, cluster: Cluster, found: UnrecordedRun): Promise<void> {
  const subjects = subjectsOf(found);
  const subject = subjects.find((each) => found.incident.startsWith(`${fingerprintOf(each)}-`)) ?? subjects[0];
  // The same cluster may be registered under a second name.
  const original = (await incidents.getMany(ports, [found.incident])).get(found.incident)?.record;
  if (!subject || original?.runs.some(({ id, stranded }) => id === found.id && !stranded)) return;
  const run = runOf(found, subject, cluster, ports.now());
  await incidents.update(ports, incidentId(cluster.name, subject), (current) =>
    withRun(current, cluster, subject, run, ports.now()),
  );
}
