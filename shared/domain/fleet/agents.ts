import type { Hello } from '../../engine/protocol/messages';
import { canonical, sha256 } from '../../util/text';
import { iso, MINUTE, SECOND } from '../../util/time';
import { clusterInAgentToken } from '../../util/tokens';
import { Problem } from '../errors';
import { requestRecheck } from '../policy/recheck-requests';
import type { AgentPorts, CorePorts } from '../ports';
import { collection } from '../store/collection';
import { clusterNamed, clusters, isCurrentToken, type TokenHash } from './clusters';
import { changeHealth } from './health';
import { HasAnotherName, reserveName } from './names';

export const FIRST_POLL_WITHIN = 15 * MINUTE;
/** How often an agent's presence is written down. Where polls are not held open, each write is paid for. */
const NOTED_EVERY = { held: 30 * SECOND, polled: 4 * MINUTE };
/** Longer than any wait between two polls. */
const SILENCE_ALLOWED = { held: MINUTE, polled: 2 * MINUTE };

/** All that an idle poll needs, so that it is one read. */
export interface Agent {
  cluster: string;
  /** The current token comes first. */
  tokens: TokenHash[];
  /** The last hash that a registration brought, so that repeating it does not take back a rotation. */
  broughtTokenHash?: string;
  /** What it last said of itself. Unset until it has polled since it was registered. */
  hello?: Hello;
  heardAt?: number;
  /** When it will count as absent. */
  absentAt: number;
  /** Why the last agent with this token was turned away. */
  refusal?: string;
  /** Until then it may have tasks that someone is waiting for. */
  activeUntil?: number;
  /** Until then it may have routine tasks. */
  routineUntil?: number;
  /** Until then a person is likely to approve a plan, and that should be picked up soon. */
  eagerUntil?: number;
}

export const agents = collection<Agent>('agents');

export async function agentOfToken(ports: CorePorts, token: string): Promise<Agent> {
  const cluster = clusterInAgentToken(token);
  const agent = cluster ? await agents.get(ports, cluster) : undefined;
  if (agent && isCurrentToken(agent.tokens, sha256(token), ports.now())) return agent;
  throw new Problem(401, 'This is not the agent token of a registered cluster.');
}

/** Notes why an agent is turned away, for its cluster's alert, and gives the error to answer it with. */
export async function refuseAgent(ports: CorePorts, { cluster }: Agent, refusal: string): Promise<Problem> {
  await agents.amend(ports, cluster, (agent) => agent.refusal !== refusal && { refusal });
  return new Problem(409, refusal);
}

/** An agent's token may have been copied to another cluster, whose agent must not get this one's work. */
async function pinCluster(ports: CorePorts, agent: Agent, { clusterUid }: Hello): Promise<void> {
  const { name, uid } = await clusterNamed(ports, agent.cluster);
  if (!clusterUid || uid === clusterUid) return;
  if (uid) {
    const advice = `If it was rebuilt, register it again with "fleetmend cluster add ${name} --replace", or with that uid. Otherwise give this cluster a name and a token of its own.`;
    const refusal = `The name ${name} belongs to another cluster: this agent's kube-system has the UID ${clusterUid}.`;
    throw await refuseAgent(ports, agent, `${refusal} ${advice}`);
  }
  await reserveName(ports, clusterUid, name).catch(async (error) => {
    throw error instanceof HasAnotherName ? await refuseAgent(ports, agent, error.message) : error;
  });
  await clusters.amend(ports, name, (current) => !current.uid && { uid: clusterUid });
}

/** Notes that an agent is there. If it has been away, or has changed, its cluster's incidents are looked at again. */
export async function greet(ports: AgentPorts, agent: Agent, hello: Hello): Promise<void> {
  const [{ cluster, heardAt = 0 }, now] = [agent, ports.now()];
  const pace = ports.longPoll ? 'held' : 'polled';
  const isChanged = canonical(agent.hello ?? null) !== canonical(hello);
  if (hello.clusterUid !== agent.hello?.clusterUid) await pinCluster(ports, agent, hello);
  if (!isChanged && heardAt > now - NOTED_EVERY[pace]) return;
  const absentAt = now + NOTED_EVERY[pace] + SILENCE_ALLOWED[pace];
  // Times that have passed are dropped. This is written all day, and DynamoDB charges twice as much above 1 KB.
  const unlessPassed = (time = 0): number | undefined => (time < now ? undefined : time);
  await agents.amend(ports, cluster, ({ activeUntil, routineUntil, eagerUntil }) => ({
    hello,
    heardAt: now,
    absentAt,
    refusal: undefined,
    activeUntil: unlessPassed(activeUntil),
    routineUntil: unlessPassed(routineUntil),
    eagerUntil: unlessPassed(eagerUntil),
  }));
  if (!isChanged && agent.absentAt > now) return;
  await changeHealth(ports, cluster, ({ api }) => ({ api: { ...api, probeAt: now } }));
  await requestRecheck(ports, cluster, { withRuns: agent.absentAt <= now });
}

/** Why this agent can do no work now. Nothing if it can. */
export function whyUnavailable(agent: Agent | undefined, now: number): string | undefined {
  if (agent && agent.absentAt > now) return agent.hello?.problem;
  const since = agent?.heardAt ? `It was last heard at ${iso(agent.heardAt)}.` : 'It has never asked for work.';
  return `${since} ${agent?.refusal ? `It was turned away: ${agent.refusal}` : 'Check that its pod runs, and read its log.'}`;
}
