import { rightsOf } from '../../engine/steps/plan';
import { isApplied } from '../../engine/steps/run';
import { earliest } from '../../util/time';
import { collection } from '../store/collection';
import { LISTING_INDEX, listedAs } from '../timeline/listing';
import { TIMELINE_KEYS } from '../timeline/timeline';
import { activityOf } from './activity';
import { APPROVAL_LIFETIME, dueOf, type Incident, isListed, isUnderstood, isWaiting, keptUntil } from './incident';
import { patchKeysOf, patchTalliesOf } from './patch';
import { type Rejection, withRejection } from './rejections';
import { repairTimeOf } from './repair-times';

function expiryOf(incident: Incident): number | undefined {
  const isDone = (!isWaiting(incident) || incident.abandoned) && isUnderstood(incident);
  const isAtRest = isDone && earliest(...Object.values(dueOf(incident))) === undefined;
  return isAtRest ? keptUntil(incident) : undefined;
}

/** For a record that says only that someone said no: what can still be told of it. */
function rejectionsBeforeRights({ history, since, plan, heldPlan, runs, state }: Incident): Rejection[] {
  const said = history.findLast(({ action }) => action === 'reject' || action === 'undo');
  const verb = (said?.action ?? (state === 'undone' ? 'undo' : 'reject')) === 'undo' ? 'undo' : 'reject';
  const no = { verb, by: said?.by ?? 'someone', at: said?.at ?? since } as const;
  if (verb === 'undo' && runs.length > 0)
    return withRejection(
      [],
      no,
      runs.map((run) => rightsOf(run.plan)),
    );
  return withRejection([], no, [state === 'rejected' && plan?.hash === heldPlan ? rightsOf(plan) : []]);
}

/** Format 1 kept a No, and the approval of a run, in less detail. */
function fromFormat1(incident: Incident): Incident {
  const { overruled, rejections, runApproval, state, runs } = incident;
  const run = runs.at(-1);
  if (overruled && !rejections) return { ...incident, rejections: rejectionsBeforeRights(incident) };
  if (state !== 'repairing' || runApproval || run?.phase !== 'applying' || run.by === 'policy' || run.instance)
    return incident;
  return {
    ...incident,
    runApproval: { planHash: run.plan.hash, by: run.by, expiresAt: run.startedAt + APPROVAL_LIFETIME },
  };
}

/** Format 1 let an incident expire with its repairs in place. */
function withPatchOfFormat1(incident: Incident): Incident {
  const since = incident.runs.find(isApplied)?.startedAt;
  return since
    ? { ...incident, patch: { since, changedAt: since }, inPlaceCheckAt: incident.inPlaceCheckAt ?? since }
    : incident;
}

const listed = listedAs<Incident>((incident) => (isListed(incident) ? incident : undefined));

export const incidents = collection<Incident>('incidents', {
  migrations: [(incident) => withPatchOfFormat1(fromFormat1(incident))],
  storedKeys: { ...TIMELINE_KEYS, recheckRequestedAt: 'stirredAt', runs: [{ stepStates: 'memos' }] },
  isUnderstood,
  // Only the taking of a lease. A power cut ends its worker too, which has no run to write for until a later commit.
  mayLag: (before, { lease, runs }) =>
    before !== undefined && !before.lease && lease !== undefined && runs.length === 0,
  due: dueOf,
  expiresAt: expiryOf,
  tallies: (incident) => [...listed.tallies(incident, incident.id), ...patchTalliesOf(incident)],
  counterIncrements: (before, after) => [...activityOf(before, after), ...repairTimeOf(before, after)],
  index: {
    name: LISTING_INDEX,
    keysOf: (incident) => [...listed.index.keysOf(incident), ...patchKeysOf(incident)],
  },
});
