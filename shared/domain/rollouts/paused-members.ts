import { collect } from '../../engine/kube';
import { some } from '../../util/text';
import { FLEET } from '../alerts/alert';
import { type Pause, pauses } from '../fleet/pauses';
import { applyEvent } from '../incident/apply-event';
import type { Incident } from '../incident/incident';
import { APPROVAL_LIFETIME, grantOf, queueOf } from '../incident/parts/consent';
import type { CorePorts } from '../ports';
import { isClosed } from '../timeline/timeline';
import { BATCH_SIZE, byWave, type Member, type Rollout, recordsOf, slowPoll } from './rollouts';

// An approval lasts an hour, and a pause may last longer. So a member whose cluster is paused is set aside, and gets
// its turn after the resume. The rest of the rollout goes on without it.

type IsPaused = (incident: Incident) => boolean;

const pausedBy =
  (standing: Pause[]): IsPaused =>
  (incident) =>
    standing.some(({ cluster }) => cluster === incident.cluster || cluster === FLEET);

/** The members of the present wave that are about to get their turn. */
function upcoming({ phase, members, cursor }: Rollout): Member[] {
  if (phase === 'soaking') return [];
  const wave = members[phase === 'canary' ? cursor : cursor - 1]?.wave;
  return members.slice(cursor, cursor + BATCH_SIZE).filter((member) => member.wave === wave);
}

const isBetweenWaves = ({ phase, members, cursor }: Rollout): boolean =>
  phase === 'soaking' || cursor >= members.length;

async function setAside(ports: CorePorts, rollout: Rollout, isPaused: IsPaused): Promise<Partial<Rollout> | undefined> {
  const { id, by, phase, members, cursor, setAside: earlier = [] } = rollout;
  // A pause may also have come after a member got its approval, and before its run began.
  const isUnused = (incident: Incident): boolean =>
    isBetweenWaves(rollout) ? grantOf(incident)?.rollout === id : incident.state !== 'repairing' && !isClosed(incident);
  const candidates = isBetweenWaves(rollout) ? members.slice(0, cursor) : upcoming(rollout);
  const records = (await recordsOf(ports, candidates)).filter((each) => isPaused(each) && isUnused(each));
  const paused = candidates.filter((member) => records.some((each) => each.id === member.id)).slice(0, BATCH_SIZE);
  if (paused.length === 0) return undefined;
  const reason = { code: 'waits-for-resume', by, rollout: id } as const;
  for (const member of paused) {
    const { planHash, revision } = member;
    await applyEvent(ports, member.id, { type: 'queued', rollout: id, planHash, revision, reason });
  }
  const [done = [], left = []] = [members.slice(0, cursor), members.slice(cursor)].map((part) =>
    part.filter((member) => !paused.includes(member)),
  );
  return {
    members: [...done, ...left],
    cursor: done.length,
    setAside: [...earlier, ...paused],
    phase: left[0] && left[0].wave === paused[0]?.wave ? phase : 'soaking',
  };
}

/** Gives their turn to those that were resumed. One that has lost its place, as by a rejection, is only passed. */
async function takeBack(ports: CorePorts, rollout: Rollout, isPaused: IsPaused): Promise<Partial<Rollout> | undefined> {
  const { id, members, cursor, setAside: aside = [] } = rollout;
  const queued = (await recordsOf(ports, aside)).filter((each) => queueOf(each)?.rollout === id);
  const among = (records: Incident[]): Member[] =>
    aside.filter((member) => records.some((each) => each.id === member.id));
  const [waiting, resumed] = [among(queued.filter(isPaused)), among(queued.filter((each) => !isPaused(each)))];
  if (waiting.length === aside.length) return undefined;
  const passed = aside.filter((each) => !waiting.includes(each) && !resumed.includes(each));
  const done = [...members.slice(0, cursor), ...passed];
  return {
    members: [...done, ...byWave(resumed), ...members.slice(cursor)],
    cursor: done.length,
    setAside: waiting,
    // Much may have gone wrong during the pause, so the checks before a wave are made again.
    ...(resumed.length > 0 && { phase: 'soaking', turnAt: ports.now() }),
  };
}

/** What a pause, or its end, changes about an approval's turns. Nothing if the rollout can take its next step. */
export async function handlePauses(ports: CorePorts, rollout: Rollout): Promise<Partial<Rollout> | undefined> {
  const all = await collect(pauses.all(ports));
  // A pause that began after the wave's hour was over must not bring an expired approval back.
  const inTime = all.filter(({ at }) => at < (rollout.turnAt ?? rollout.at) + APPROVAL_LIFETIME);
  const changes = inTime.length > 0 ? await setAside(ports, rollout, pausedBy(inTime)) : undefined;
  return changes ?? (isBetweenWaves(rollout) ? takeBack(ports, rollout, pausedBy(all)) : undefined);
}

export async function waitForResume(ports: CorePorts, rollout: Rollout, members: Member[]): Promise<Partial<Rollout>> {
  const clusters = some((await recordsOf(ports, members)).map(({ cluster }) => cluster));
  const reason = `Repairs are paused in ${clusters}. The rollout goes on when they are resumed.`;
  return { paused: true, reason, dueAt: slowPoll(rollout, ports.now()) };
}
