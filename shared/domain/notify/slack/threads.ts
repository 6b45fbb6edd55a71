import { DAY } from '../../../util/time';
import { type AlertKey, FLEET } from '../../alerts/alert';
import { clusters } from '../../fleet/clusters';
import { caseOf } from '../../incident/case';
import type { Incident } from '../../incident/incident';
import { isSnoozed } from '../../incident/transitions/on-snooze';
import { matches } from '../../policy/match';
import type { Policy } from '../../policy/schema';
import { currentPolicy } from '../../policy/stored';
import type { CorePorts, Posted } from '../../ports';
import { changeTimeline, groupOf } from '../../queries/incidents';
import { collection } from '../../store/collection';
import { describeReason, said, wordsOf } from '../../timeline/reasons';
import { type Change, isClosed } from '../../timeline/timeline';
import { countedDeliveries } from '../outcomes';
import { dueOf, type Outgoing } from '../paced-work';
import { queueCollection } from '../receiver-queues';
import { accessInChannel, teamChannelFor } from './teams';

const MAX_REPLY_LINES = 40;
const REMEMBERED_CHANGES = 500;

/** Which incidents a message is about. */
export interface Scope {
  fingerprint: string;
  channel: string;
  /** Those that closed before this belong to an earlier message. */
  from: number;
}

/** One fingerprint's message in one channel, and what is still to be said in it. */
export interface Thread extends Scope, Outgoing {
  /** Whose allowance of new messages the first post is charged to. */
  origin: { cluster: string; namespace?: string };
  /** Set once that allowance has been charged. */
  isAdmitted?: boolean;
  posted?: Posted;
  /** A digest of what the message shows, to save an edit that would change nothing. */
  shown?: string;
  /** Whether everything that the message shows has ended. */
  settled?: boolean;
  lines: { text: string; alarm: boolean }[];
  /** Lines that there was no room to keep. */
  overflow: number;
  /** The changes most recently queued, so that a repeat is not said twice. */
  queued: string[];
  /** Rises with each change, so that one that arrives during a delivery gets another. */
  edition: number;
  /** The failures in a row that only a person can end. */
  refusals?: number;
  updatedAt: number;
}

export const SLACK = { type: 'slack', name: 'slack' };

export const slackQueues = queueCollection('slack-lines');

export const threads = collection<Thread>('threads', {
  due: dueOf,
  counterIncrements: (before, after) => countedDeliveries(SLACK, after.fingerprint, before?.outcomes, after.outcomes),
  // A fault that returns a day after it ended gets a new message: nobody would see the old one change.
  expiresAt: ({ dueAt, settled, updatedAt }) => (dueAt ? undefined : updatedAt + (settled ? DAY : 90 * DAY)),
});

export const threadId = (fingerprint: string, channel: string): string => `${fingerprint}:${channel}`;

export const alertOf = (channel: string): AlertKey => ({ name: 'slack', cluster: FLEET, variant: channel });

export const membersAmong = (group: Incident[], { channel, from }: Scope): Incident[] =>
  group.filter((each) => each.channel === channel && !each.ignored && (!isClosed(each) || each.since >= from));

export const membersOf = async (ports: CorePorts, scope: Scope): Promise<Incident[]> =>
  membersAmong(await groupOf(ports, scope.fingerprint), scope);

export async function channelFor(ports: CorePorts, policy: Policy, incident: Incident): Promise<string | undefined> {
  const { slack, teams = [] } = policy;
  const hasChannels = slack.channel || slack.routes.length > 0 || teams.some((team) => team.slack?.channel);
  if (incident.repair === 'slack' || !hasChannels) return undefined;
  const cluster = await clusters.get(ports, incident.cluster);
  if (!cluster) return incident.channel ?? slack.channel;
  const route = slack.routes.find(({ match }) => matches(match, cluster, caseOf(incident)));
  return teamChannelFor(policy, cluster, incident) ?? route?.channel ?? slack.channel;
}

async function queueForThread(ports: CorePorts, incident: Incident, channel: string, changes: Change[]): Promise<void> {
  const { id, fingerprint, cluster, evidence } = incident;
  const keyOf = ({ sequence }: Change): string => `${id.slice(-8)}:${incident.firstSeen % 1e6}:${sequence}`;
  await threads.update(ports, threadId(fingerprint, channel), (current) => {
    const fresh = changes.filter((change) => !current?.queued.includes(keyOf(change)));
    if (fresh.length === 0 && (changes.length > 0 || !current)) return current;
    const origin = { cluster, namespace: evidence[0]?.origin.namespace };
    const thread = current ?? {
      fingerprint,
      channel,
      origin,
      lines: [],
      overflow: 0,
      queued: [],
      edition: 0,
      notBefore: 0,
      failures: 0,
    };
    const said = fresh
      .filter(({ notifyLevel }) => notifyLevel !== 'edit')
      .map(({ to, reason, notifyLevel }) => ({
        text: `${cluster}: ${to}. ${describeReason(reason)}`.slice(0, 400),
        alarm: notifyLevel === 'alarm',
      }));
    const lines = [...thread.lines, ...said].filter(
      (line, at) => at < MAX_REPLY_LINES || (line.alarm && at < 2 * MAX_REPLY_LINES),
    );
    return {
      ...thread,
      from: Math.min(current?.from ?? Infinity, incident.since),
      lines,
      overflow: thread.overflow + thread.lines.length + said.length - lines.length,
      queued: [...thread.queued, ...fresh.map(keyOf)].slice(-REMEMBERED_CHANGES),
      edition: thread.edition + 1,
      dueAt: current?.dueAt ?? ports.now(),
      updatedAt: ports.now(),
    };
  });
}

/** A snoozed incident's message is only kept up to date. When the snooze runs out, the whole channel hears of it. */
function levelInSlack(incident: Incident, { notifyLevel, reason }: Change): Change['notifyLevel'] {
  if (isSnoozed(incident)) return 'edit';
  return reason.code === 'snooze-ended' && notifyLevel === 'reply' ? 'alarm' : notifyLevel;
}

/** Queues an incident's changes in the channel that policy gives it. */
export async function queueForSlack(ports: CorePorts, incident: Incident, changes: Change[]): Promise<void> {
  const policy = await currentPolicy(ports);
  const channel = incident.ignored ? incident.channel : await channelFor(ports, policy, incident);
  // A message lists the incidents that name its channel, so this comes first.
  if (channel !== incident.channel) await changeTimeline(ports, incident, () => ({ channel }));
  if (incident.channel && channel !== incident.channel) await queueForThread(ports, incident, incident.channel, []);
  if (!channel) return;
  const access = await accessInChannel(ports, policy, channel, [incident]);
  const readable = changes.map((change) => ({
    ...change,
    notifyLevel: levelInSlack(incident, change),
    reason: access ? said(access.readable(incident, wordsOf(change.reason))) : change.reason,
  }));
  await queueForThread(ports, incident, channel, incident.ignored ? [] : readable);
}
