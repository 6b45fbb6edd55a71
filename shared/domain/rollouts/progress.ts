import * as z from 'zod';
import { counted, some } from '../../util/text';
import { iso } from '../../util/time';
import { NEEDING_A_PERSON, STATUSES, type Status, type Tone } from '../incident/statuses';
import { summaryOf, summarySchema } from '../queries/next-status';
import { isUnderWay, type Rollout } from './rollouts';

const PROGRESS = {
  halted: ['Halted', 'bad'],
  stopped: ['Stopped', 'warn'],
  /** It was halted or stopped, and the fault has since ended in all of its clusters. */
  ended: ['Ended early', 'quiet'],
  broken: ['Not repaired everywhere', 'bad'],
  incomplete: ['Not repaired everywhere', 'warn'],
  'needs-approval': ['Needs another approval', 'warn'],
  paused: ['Paused', 'warn'],
  soaking: ['Soaking', 'busy'],
  canary: ['Trying one cluster', 'busy'],
  'under-way': ['Under way', 'busy'],
  finishing: ['Finishing', 'busy'],
  done: ['Done', 'good'],
} as const satisfies Record<string, [label: string, Tone]>;
type Code = keyof typeof PROGRESS;

export const progressSchema = summarySchema.extend({
  code: z.enum(Object.keys(PROGRESS) as Code[]),
  sentence: z.string().optional(),
  pausedIn: z.array(z.string()).describe('Its clusters that wait for a pause to end'),
});

export type Progress = z.infer<typeof progressSchema>;

/** How one of a rollout's incidents stands now, apart from any snooze. */
export interface MemberStatus {
  cluster: string;
  code: Status;
}

type Shown = Pick<Rollout, 'verb' | 'phase' | 'reason' | 'stoppedBy' | 'soakEndsAt' | 'needsPerson'>;

const toneOf = ({ code }: MemberStatus): Tone => STATUSES[code][1];
const clustersOf = (members: MemberStatus[]): string => some(members.map(({ cluster }) => cluster));

function whileUnderWay(rollout: Shown, members: MemberStatus[], now: number): [Code, string | undefined] {
  const { phase, reason, needsPerson, soakEndsAt = 0 } = rollout;
  const left = members.filter((each) => toneOf(each) === 'busy' || each.code === 'paused');
  if (left.length > 0 && left.every(({ code }) => code === 'paused'))
    return ['paused', `Repairs are paused in ${clustersOf(left)}. The rollout goes on when they are resumed.`];
  if (needsPerson) return ['needs-approval', reason];
  if (soakEndsAt > now) return ['soaking', `The next wave begins at ${iso(soakEndsAt)}, if the earlier repairs hold.`];
  return [phase === 'canary' ? 'canary' : 'under-way', reason];
}

/** A rollout ends when it has handed out its last approval. What came of those is known only from its incidents. */
function afterApprovals(members: MemberStatus[]): [Code, string | undefined] {
  const unrepaired = members.filter((each) => toneOf(each) !== 'good');
  const stuck = unrepaired.filter((each) => toneOf(each) !== 'busy');
  if (unrepaired.length === 0) return ['done', undefined];
  if (stuck.length === 0) return ['finishing', `It is still at work in ${clustersOf(unrepaired)}.`];
  if (stuck.every(({ code }) => code === 'paused')) return ['paused', `Repairs are paused in ${clustersOf(stuck)}.`];
  if (stuck.every(({ code }) => code === 'needs-second-approval'))
    return ['needs-approval', `Another person must approve it in ${clustersOf(stuck)}.`];
  const sentence = `It has ended, but ${counted(stuck.length, 'cluster')} of ${members.length} ${stuck.length === 1 ? 'is' : 'are'} not repaired: ${clustersOf(stuck)}.`;
  return [stuck.some((each) => toneOf(each) === 'bad') ? 'broken' : 'incomplete', sentence];
}

function stageOf(rollout: Shown, members: MemberStatus[], now: number): [Code, string | undefined] {
  const { verb, phase, reason, stoppedBy } = rollout;
  if (isUnderWay(rollout)) return verb === 'approve' ? whileUnderWay(rollout, members, now) : ['under-way', reason];
  if (phase === 'done') return verb === 'approve' ? afterApprovals(members) : ['done', undefined];
  if (members.every((each) => toneOf(each) === 'good')) return ['ended', reason];
  return [stoppedBy ? 'stopped' : 'halted', reason];
}

/** How a rollout stands, by its own phase and by its incidents as they are now. */
export function progressOf(rollout: Shown, members: MemberStatus[], now: number): Progress {
  const [code, sentence] = stageOf(rollout, members, now);
  const [label, tone] = PROGRESS[code];
  return {
    ...{ code, label, tone, sentence },
    counts: summaryOf(members).counts,
    needsPerson: members.some((each) => NEEDING_A_PERSON.includes(each.code)),
    pausedIn: members.flatMap((each) => (each.code === 'paused' ? each.cluster : [])),
  };
}
