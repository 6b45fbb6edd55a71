import { matchesGlob } from '../../util/text';
import type { Enrolment } from '../access/authorize';
import { Problem } from '../errors';
import type { ClusterPorts } from '../ports';
import { agents } from './agents';
import { clusters, hasAgent } from './clusters';
import { removedClusters } from './identity';
import { HasAnotherName } from './names';
import { nameTaken, type Registered, register } from './registration';
import type { Registration } from './registration-schema';

function whyNotAllowed(
  name: string,
  registration: Registration,
  { namePattern, labels }: Enrolment,
): string | undefined {
  if (!matchesGlob(namePattern, name)) return `registers only names like ${namePattern}, and not ${name}`;
  if (registration.mode !== 'observe') return 'cannot set the mode. Use "fleetmend cluster set" afterwards';
  const isRelabelled = Object.entries(registration.labels).some(([key, value]) => labels[key] !== value);
  return isRelabelled ? 'gives its own labels, and no others' : undefined;
}

/** Registers a new cluster with an agent, for a caller that may do nothing else. The same agent may repeat it. */
export async function enrol(
  ports: ClusterPorts,
  name: string,
  registration: Registration,
  enrolment: Enrolment,
  by: string,
): Promise<Registered> {
  if (registration.connection !== 'agent') throw new Problem(403, 'An enrolment token registers only agents.');
  const refusal = whyNotAllowed(name, registration, enrolment);
  if (refusal) throw new Problem(403, `This enrolment token ${refusal}.`);
  const { agentTokenHash, clusterTokenHash } = registration;
  const [cluster, removed] = await Promise.all([clusters.get(ports, name), removedClusters.get(ports, name)]);
  if (cluster) {
    const agent = await agents.get(ports, name);
    // With no agent's record, an enrolment was cut off half way. Only its own caller knows the forwarder's hash.
    const isRepeat = agent
      ? agentTokenHash !== undefined && agent.tokens[0]?.hash === agentTokenHash
      : hasAgent(cluster) && clusterTokenHash !== undefined && cluster.broughtTokenHash === clusterTokenHash;
    if (!isRepeat && agentTokenHash && agent?.broughtTokenHash === agentTokenHash)
      throw new Problem(
        409,
        `This agent's token has been replaced. Give it a new one with "fleetmend cluster rotate ${name} --agent --install".`,
      );
    if (!isRepeat) throw nameTaken(name);
    if (agent) return { cluster, created: false };
    return register(ports, name, { ...registration, mode: cluster.mode, labels: cluster.labels }, by);
  }
  if (agentTokenHash && removed?.agentTokenHashes?.includes(agentTokenHash))
    throw new Problem(
      409,
      `The cluster ${name} was removed. Uninstall the chart, or to enrol afresh, delete the agent's Secret.`,
    );
  // Without a UID it would pass for the cluster that had the name before, and be asked about that one's incidents.
  if (removed && !(removed.uid && registration.uid))
    throw new Problem(
      409,
      `The name ${name} has been used before, and there is no uid to tell the two apart. Register it with "fleetmend cluster add".`,
    );
  // This caller may not learn the names of other clusters.
  const registered = await register(ports, name, { ...registration, labels: enrolment.labels }, by, true).catch(
    (error) => {
      throw error instanceof HasAnotherName ? new HasAnotherName() : error;
    },
  );
  return { ...registered, warnings: undefined };
}
