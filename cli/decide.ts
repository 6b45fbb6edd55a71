import type { RolloutView } from '../functions/routes/rollouts';
import { chosenFor, type Verb, whyStillRunning } from '../shared/domain/incident/refusals';
import type { IncidentView } from '../shared/domain/queries/view-schema';
import { isUnderWay } from '../shared/domain/rollouts/rollouts';
import { describeGrants } from '../shared/engine/repairs/rbac/describe';
import { counted, some } from '../shared/util/text';
import { type Client, type ClientOptions, clientOf } from './client';
import { Failure } from './failure';
import { type GroupChoice, narrowed } from './group-choice';
import { rejectionLine } from './incident-note';
import { isFingerprint, lookUp } from './look-up';
import { confirm, type Lines, print, section, show, warn } from './output';
import { rolloutLines, stateLine } from './status-words';
import { giveUpWaiting, settled, until } from './waiting';

/** A longer soak is not waited for. Nor is the forwarder's next heartbeat, once a soak is this far past its end. */
const SHORT_SOAK_MS = 30_000;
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

/** With no --plan, the approval is for the plan as it is now, so that is shown, and at a terminal, confirmed. */
async function confirmPlan(chosen: IncidentView[], { plan: named, without, json }: DecideOptions): Promise<void> {
  const { plan, fingerprint, risks = [] } = chosen[0] ?? {};
  if (named || !plan) return;
  if (chosen.some((each) => each.plan?.hash !== plan.hash)) {
    throw new Failure(
      'conflict',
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
    throw new Failure(
      group.some(({ mayDecide }) => mayDecide) ? 'conflict' : 'not-allowed',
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

function resultLines(after: IncidentView[], rollout: RolloutView | undefined, { without }: DecideOptions): Lines {
  const [first] = after;
  const lacksApprovals = after.filter((each) => each.partialApprovals.length > 0 && !each.rollout);
  return [
    after.map(stateLine),
    without && first?.inPlace.map((step) => `In place in ${first.cluster}: ${step}`),
    rollout && rolloutLines(rollout),
    lacksApprovals.length > 0 &&
      `Your approval is recorded. In ${counted(lacksApprovals.length, 'cluster')}, someone else must approve too.`,
    rollout &&
      isUnderWay(rollout) &&
      `It goes on in the background. To follow or stop it: fleetmend rollout show ${rollout.id}`,
  ];
}

/** An approval has also done its job if it is kept for later: until a pause ends, its wave comes, or others approve too. */
function isAsAsked(verb: Verb, incident: IncidentView, rollout: RolloutView | undefined): boolean {
  const { state, next, partialApprovals } = incident;
  if (OUTCOMES[verb].includes(state)) return true;
  const hasTurnAhead =
    rollout !== undefined && (rollout.paused || (isUnderWay(rollout) && incident.rollout !== undefined));
  return verb === 'approve' && (next.code === 'paused' || hasTurnAhead || partialApprovals.length > 0);
}

/** Decides on an incident or a group, waits for the result, and fails unless it is the one that was asked for. */
export async function decide(verb: Verb, id: string, options: DecideOptions): Promise<void> {
  const client = clientOf(options);
  if (!isFingerprint(id) && (options.cluster || options.label))
    throw new Failure(
      'usage',
      `--cluster and --label choose among a group. Give its fingerprint, ${id.slice(0, 12)}, and not one incident's id.`,
    );
  const before = await lookUp(client, id);
  const begun = isFingerprint(id)
    ? await decideGroup(client, verb, before, options)
    : await decideOne(client, verb, before[0] as IncidentView, options);
  const members = async (): Promise<IncidentView[]> =>
    (await lookUp(client, id)).filter((each) => begun?.incidents.includes(each.id) ?? true);
  const after = await settled(members, options);
  // It is read again, because its incidents may have moved on since.
  const rollout = begun && (await client.get<RolloutView>(`/v1/rollouts/${begun.id}`));
  show(options, rollout ? { ...rollout, items: after } : after[0], () => resultLines(after, rollout, options));
  if (!options.wait) return;
  if (rollout?.phase !== 'halted' && after.every((each) => isAsAsked(verb, each, rollout))) return;
  const isUnfinished = after.some(({ busy }) => busy) || (begun !== undefined && !isAtRest(begun));
  if (isUnfinished && rollout?.phase !== 'halted') giveUpWaiting(`fleetmend incident show ${id}`);
  else process.exitCode = 1;
}
