import { setTimeout as sleep } from 'node:timers/promises';
import type { RolloutView } from '../functions/routes/rollouts';
import { chosenFor, type Verb, whyStillRunning } from '../shared/domain/incident/refusals';
import type { IncidentView } from '../shared/domain/queries/view';
import { isUnderWay } from '../shared/domain/rollouts/rollouts';
import { describeGrants } from '../shared/engine/repairs/rbac/describe';
import { counted, some } from '../shared/util/text';
import { type Client, type ClientOptions, clientOf, olderBackEnd } from './client';
import { type GroupChoice, narrowed } from './group-choice';
import { rejectionLine } from './incident-note';
import { confirm, print, section, show, warn } from './output';

const WAIT_MS = 120_000;
/** A longer soak is not waited for. Nor is the forwarder's next heartbeat, once a soak is this far past its end. */
const SHORT_SOAK_MS = 30_000;
/** Keeps the requests for a large group within the API's rate limit. */
export const REQUEST_SPACING_MS = 10;
const OUTCOMES: Record<Verb, string[]> = {
  approve: ['repaired', 'resolved'],
  reject: ['rejected', 'resolved'],
  undo: ['undone', 'resolved'],
  cancel: ['rejected', 'undone', 'resolved'],
};

interface DecideOptions extends ClientOptions, GroupChoice {
  reason?: string;
  force?: boolean;
  plan?: string[];
  without?: string[];
  wait: boolean;
}

export const isFingerprint = (id: string): boolean => /^[a-z0-9]{12}$/.test(id);

export async function lookUp(client: Client, id: string): Promise<IncidentView[]> {
  const group = isFingerprint(id)
    ? await client.list<IncidentView>('/v1/incidents', { fingerprint: id, ignored: true })
    : [await client.get<IncidentView>(`/v1/incidents/${encodeURIComponent(id)}`)];
  if (group.length === 0) throw new Error(`No incident has the fingerprint ${id}.`);
  if (group.some(({ rejections }) => !rejections)) throw olderBackEnd(client.url);
  return group.sort((a, b) => a.cluster.localeCompare(b.cluster));
}

export async function until<T>(read: () => Promise<T>, isDone: (value: T) => boolean): Promise<T> {
  const deadline = Date.now() + WAIT_MS;
  for (let pause = 100; ; pause = Math.min(2000, pause * 1.5)) {
    const value = await read();
    if (isDone(value) || Date.now() > deadline) return value;
    await sleep(pause);
  }
}

/** Reads incidents until none is busy, or with `wait` off, once. */
export const settled = (read: () => Promise<IncidentView[]>, { wait }: { wait: boolean }): Promise<IncidentView[]> =>
  until(read, (items) => !wait || !items.some(({ busy }) => busy));

/** With no --plan, the approval is for the plan as it is now, so that is shown, and at a terminal, confirmed. */
async function confirmPlan(chosen: IncidentView[], { plan: named, without, json }: DecideOptions): Promise<void> {
  const { plan, fingerprint, risks = [] } = chosen[0] ?? {};
  if (named || !plan) return;
  if (chosen.some((each) => each.plan?.hash !== plan.hash)) {
    throw new Error(
      `The group has different plans. Read them with "fleetmend incident show ${fingerprint}", and name each with --plan.`,
    );
  }
  if (json) return;
  const heading = `Plan ${plan.hash}, in ${some(chosen.map(({ cluster }) => cluster))}`;
  print(
    section(heading, [
      ...plan.steps.map(({ description }) => description),
      ...describeGrants(plan.rights),
      ...risks.map((risk) => `Risk: ${risk}`),
      without && `That is the whole plan. You are leaving out of it: ${without.join(', ')}.`,
    ]),
  );
  await confirm('Approve it?', 'Nothing was approved.');
}

const rejectionsAgainst = ({ rejections }: IncidentView): IncidentView['rejections'] =>
  rejections.filter(({ againstPlan }) => againstPlan);

async function confirmLifting(incident: IncidentView, { json }: DecideOptions): Promise<void> {
  const rejections = rejectionsAgainst(incident);
  for (const rejection of rejections) warn(`This approval lifts an earlier rejection. ${rejectionLine(rejection)}`);
  if (rejections.length > 0 && !json) await confirm('Lift it?', 'Nothing was approved.');
}

async function decideOne(
  client: Client,
  verb: Verb,
  incident: IncidentView,
  options: DecideOptions,
): Promise<undefined> {
  const isApproval = verb === 'approve' && incident.actions.includes(verb);
  if (isApproval) {
    await confirmLifting(incident, options);
    await confirmPlan([incident], options);
  }
  // With no plan to name, the back end is left to say why there is none.
  const planHash =
    options.plan?.at(-1) ??
    (verb === 'cancel' ? undefined : incident.plan?.hash) ??
    (verb === 'approve' ? 'none' : undefined);
  // With the revision, a rejection that comes while the plan is on screen is not lifted unseen.
  const revision = isApproval ? incident.revision : undefined;
  const { without, reason } = options;
  await client.post(`/v1/incidents/${incident.id}/${verb}`, { planHash, revision, without, reason });
}

/** Whether a rollout has ended, or waits for something that takes too long for a command to wait. */
function isAtRest({ phase, paused, needsPerson, soakEndsAt }: RolloutView): boolean {
  const isLongSoak = Math.abs(Date.parse(soakEndsAt ?? '') - Date.now()) > SHORT_SOAK_MS;
  return paused || needsPerson || phase === 'done' || phase === 'halted' || isLongSoak;
}

async function decideGroup(
  client: Client,
  verb: Verb,
  whole: IncidentView[],
  options: DecideOptions,
): Promise<RolloutView> {
  const group = await narrowed(client, whole, options);
  const isNamed = ({ plan }: IncidentView): boolean => options.plan?.includes(plan?.hash ?? '') ?? true;
  const able = group.filter((each) => each.actions.includes(verb) && isNamed(each));
  const rejected = able.filter((each) => verb === 'approve' && rejectionsAgainst(each).length > 0);
  for (const each of rejected)
    warn(
      `${each.cluster} is left out. ${rejectionsAgainst(each).at(-1)?.summary} Only "fleetmend incident approve ${each.id}" lifts that.`,
    );
  const stillRunning = whyStillRunning(verb, group);
  if (stillRunning) {
    warn(stillRunning);
    process.exitCode = 1;
  }
  const eligible = able.filter((each) => !rejected.includes(each));
  const chosen = chosenFor(verb, eligible);
  if (chosen.length === 0)
    throw new Error(
      `No incident in that group can take "${verb}"${options.plan ? ' with that plan' : ''} from you. "fleetmend incident show ${group[0]?.fingerprint}" gives their states.`,
    );
  if (verb === 'approve') {
    const failed = whole.filter((each) => each.state === 'failed' && !chosen.includes(each));
    if (failed.length > 0) warn(`A repair of this fault has failed in ${some(failed.map(({ cluster }) => cluster))}.`);
    await confirmPlan(chosen, options);
  }
  const plans = Object.fromEntries(chosen.map(({ id, plan }) => [id, plan?.hash ?? null]));
  const { without, reason, force, wait } = options;
  const path = `/v1/groups/${group[0]?.fingerprint}/${verb}`;
  const { id } = await client.post<RolloutView>(path, { plans, without, reason, force });
  const read = (): Promise<RolloutView> => client.get(`/v1/rollouts/${id}`);
  return until(read, (rollout) => !wait || isAtRest(rollout));
}

export const stateLine = ({ id, cluster, state, reason }: IncidentView): string =>
  `${id} in ${cluster} is ${state}. ${reason}`;

/** Decides on an incident or a group, waits for the result, and fails unless it is the one that was asked for. */
export async function decide(verb: Verb, id: string, options: DecideOptions): Promise<void> {
  const client = clientOf(options);
  if (!isFingerprint(id) && (options.cluster || options.label))
    throw new Error(
      `--cluster and --label choose among a group. Give its fingerprint, ${id.slice(0, 12)}, and not one incident's id.`,
    );
  const before = await lookUp(client, id);
  const rollout = isFingerprint(id)
    ? await decideGroup(client, verb, before, options)
    : await decideOne(client, verb, before[0] as IncidentView, options);
  const members = async (): Promise<IncidentView[]> =>
    (await lookUp(client, id)).filter((each) => rollout?.incidents.includes(each.id) ?? true);
  const after = await settled(members, options);
  const isHalfApproved = ({ partialApprovals }: IncidentView): boolean => partialApprovals.length > 0;
  const lines = after.map((each) =>
    isHalfApproved(each) && each.state !== 'awaiting-approval'
      ? `${stateLine(each)} Your approval is recorded, and someone else must approve too.`
      : stateLine(each),
  );
  if (options.without && after[0])
    lines.push(...after[0].inPlace.map((step) => `In place in ${after[0]?.cluster}: ${step}`));
  const halfApproved = after.filter((each) => isHalfApproved(each) && !each.rollout).length;
  if (rollout?.reason) lines.push(rollout.reason);
  else if (rollout && halfApproved > 0)
    lines.push(`In ${counted(halfApproved, 'cluster')}, someone else must approve too.`);
  else if (rollout) lines.push(`The group of ${counted(after.length, 'incident')} is ${rollout.phase}.`);
  const isGoingOn = rollout !== undefined && isUnderWay(rollout);
  if (isGoingOn) lines.push(`It goes on in the background. To follow or stop it: fleetmend rollout show ${rollout.id}`);
  show(options, rollout ? { ...rollout, items: after } : after[0], () => lines);
  const isAsAsked = ({ state, paused, partialApprovals, rollout: queue }: IncidentView): boolean =>
    OUTCOMES[verb].includes(state) ||
    (verb === 'approve' &&
      (paused || rollout?.paused === true || (isGoingOn && queue !== undefined) || partialApprovals.length > 0));
  if (options.wait && (!after.every(isAsAsked) || rollout?.phase === 'halted')) process.exitCode = 1;
}

/** Has an incident or a group confirmed now, and says how things stand. It fails if a cluster could not be looked at. */
export async function recheck(id: string, options: DecideOptions): Promise<void> {
  const client = clientOf(options);
  for (const each of await lookUp(client, id))
    await Promise.all([client.post(`/v1/incidents/${each.id}/recheck`), sleep(REQUEST_SPACING_MS)]);
  const after = await settled(() => lookUp(client, id), options);
  show(options, isFingerprint(id) ? { items: after } : after[0], () => after.map(stateLine));
  const unseen = after.filter(({ recheckProblem }) => options.wait && recheckProblem);
  for (const each of unseen) warn(`${each.id} could not be confirmed. ${each.recheckProblem}`);
  if (unseen.length > 0) process.exitCode = 1;
}
