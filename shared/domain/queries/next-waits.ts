import * as z from 'zod';
import { quoted } from '../../util/text';
import { iso } from '../../util/time';
import { textOf } from '../../util/words';
import { headcountOf } from '../access/approvers';
import { FLEET } from '../alerts/alert';
import { approvalsNeeded } from '../incident/approvals';
import { caseOf } from '../incident/case';
import type { Incident } from '../incident/incident';
import { grantOf, lapsesAt, partialApprovalsAt, queueOf } from '../incident/parts/consent';
import { isHeldUp } from '../incident/parts/work';
import { NEEDING_A_PERSON, type Status } from '../incident/statuses';
import { decide } from '../policy/decide';
import { nextWindowEdge } from '../policy/rules';
import { describeWithoutCommands } from '../timeline/reasons';
import type { Circumstances } from './next-circumstances';

const [text, time] = [z.string().optional(), z.iso.datetime().optional()];

export const waitSchema = z.object({
  code: z.enum([
    'snooze',
    'approval',
    'second-approver',
    'person',
    'wave',
    'soak',
    'budget',
    'pods',
    'pause',
    'window',
    'cluster',
    'agent',
    'pull-request',
    'forge',
  ]),
  by: text.describe('Who snoozed it, paused it or approved its wave'),
  at: time,
  until: time.describe('When the wait ends, or when the approvals that it has run out'),
  reason: text.describe("A person's reason for a snooze or a pause"),
  cluster: text.describe('The cluster that is paused, or * for the whole fleet'),
  missing: z.int().optional().describe('How many more approvals it needs'),
  rollout: text,
  wave: text,
  url: text,
  problem: text.describe('What is wrong with the forge or the pull request'),
  sentence: z.string(),
});

export type Wait = z.infer<typeof waitSchema>;
type Fields = Omit<Wait, 'sentence'>;

/** `why` is the reason of the incident's state. */
const SENTENCES: Record<Wait['code'], (wait: Fields, why: string) => string> = {
  snooze: ({ by, until, reason }) =>
    `Snoozed by ${by} until ${until}, so it sends no messages or pages.${quoted(reason)}`,
  approval: (_, why) => `It waits for a person to approve its plan. ${why}`,
  'second-approver': (_, why) => why,
  person: (_, why) => why,
  wave: ({ by, wave }) => `Approved by ${by}. It waits for its ${wave ? `wave, ${wave}` : 'turn'}.`,
  soak: ({ until }) => `The earlier repairs are watched until ${until}, to see whether they hold.`,
  budget: (_, why) => `${why} It is repaired when the budget refills, or when a person approves it.`,
  pods: () => 'Its pods are not all working yet.',
  pause: ({ cluster, by, at, reason }, why) =>
    by
      ? `Repairs were paused in ${cluster === FLEET ? 'every cluster' : cluster} by ${by}, at ${at}.${quoted(reason)} Nothing is repaired there until they are resumed.`
      : why,
  window: ({ until }) => `Policy lets it be repaired with nobody asked from ${until}.`,
  cluster: () => 'The last attempt to work on it failed, and will be repeated. Its cluster may be out of reach.',
  agent: () => "It waits for an answer from the cluster's agent.",
  'pull-request': ({ url, problem }) =>
    [url ? 'Its pull request waits to be merged.' : 'Its pull request is being opened.', problem].join(' ').trim(),
  forge: ({ problem }) => `Its pull request has not been opened yet. ${problem}`,
};

function snoozeOf({ hold: { snooze } }: Incident): Fields | undefined {
  return (
    snooze && { code: 'snooze', by: snooze.by, at: iso(snooze.at), until: iso(snooze.until), reason: snooze.comment }
  );
}

function waitsInRollout(incident: Incident, { soakEndsAt = 0, now }: Circumstances): Fields[] {
  const { rollout, reason } = queueOf(incident) ?? {};
  if (!reason) return [];
  const by = 'by' in reason ? reason.by : undefined;
  const wave: Fields = { code: 'wave', by, rollout, wave: 'wave' in reason ? reason.wave : undefined };
  return soakEndsAt > now ? [wave, { code: 'soak', rollout, until: iso(soakEndsAt) }] : [wave];
}

/** The wait that a status stands for. */
function ownWaitOf(incident: Incident, status: Status, now: number): Fields | undefined {
  if (status === 'needs-approval') return { code: 'approval' };
  if (['needs-person', 'failed', 'undo-failed', 'still-failing'].includes(status)) return { code: 'person' };
  if (status === 'waits-for-budget') return { code: 'budget' };
  if (status === 'waits-for-pods' || incident.work.is === 'awaiting-pods') return { code: 'pods' };
  if (status !== 'needs-second-approval') return undefined;
  const approvals = partialApprovalsAt(incident, now);
  if (approvals.length === 0) return { code: 'approval' };
  const missing = Math.max(0, approvalsNeeded(incident) - headcountOf(approvals));
  return { code: 'second-approver', missing, until: iso(Math.min(...approvals.map(lapsesAt))) };
}

/** A pause holds up a repair that is wanted, and a pull request that has not been opened. */
function pauseOf({ plan, pullRequest }: Incident, status: Status, { pause }: Circumstances): Fields | undefined {
  if (!pause) return status === 'paused' ? { code: 'pause' } : undefined;
  const mayBeApproved = plan && NEEDING_A_PERSON.includes(status) && status !== 'still-failing';
  if (status !== 'paused' && !mayBeApproved && pullRequest?.state !== 'pending') return undefined;
  return { code: 'pause', cluster: pause.cluster, by: pause.by, at: iso(pause.at), reason: pause.reason };
}

/** Set if a time window keeps its repair from being automatic, until that window next opens or closes. */
function windowOf(incident: Incident, status: Status, { policy, cluster, now }: Circumstances): Fields | undefined {
  const { grounds, plan, hold } = incident;
  if (status !== 'needs-approval' && status !== 'observed') return undefined;
  if (!policy || !cluster || !grounds || !plan || hold.needsApproval) return undefined;
  const whole = { ...grounds, rights: caseOf(incident).rights };
  const edge = nextWindowEdge(policy, cluster, { ...incident, ...whole }, now);
  if (!edge) return undefined;
  const isAutomaticAt = (at: number): boolean => decide(policy, cluster, incident, whole, at).action === 'auto';
  return isAutomaticAt(edge) && !isAutomaticAt(now) ? { code: 'window', until: iso(edge) } : undefined;
}

function connectionOf(incident: Incident): Fields | undefined {
  const { work, state } = incident;
  if (isHeldUp(work)) return { code: 'cluster' };
  // An agent also answers routine questions, which nobody is waiting for.
  const isWanted = state === 'repairing' || state === 'open' || grantOf(incident) !== undefined;
  return work.is === 'awaiting-agent' && isWanted ? { code: 'agent' } : undefined;
}

function pullRequestOf({ pullRequest }: Incident): Fields | undefined {
  const { state, url, problem: words } = pullRequest ?? {};
  const problem = words && textOf(words);
  if (state === 'open') return { code: 'pull-request', url, problem };
  return state === 'pending' ? { code: problem ? 'forge' : 'pull-request', problem } : undefined;
}

/** All that an incident waits for. `status` is the one that it would have with no snooze. */
export function waitsOf(incident: Incident, status: Status, circumstances: Circumstances): Wait[] {
  const why = describeWithoutCommands(incident.reason);
  const waits = [
    snoozeOf(incident),
    ownWaitOf(incident, status, circumstances.now),
    ...waitsInRollout(incident, circumstances),
    pauseOf(incident, status, circumstances),
    windowOf(incident, status, circumstances),
    connectionOf(incident),
    pullRequestOf(incident),
  ];
  return waits.flatMap((wait) => (wait ? { ...wait, sentence: SENTENCES[wait.code](wait, why) } : []));
}
