import type { BackendClient } from '../shared/adapters/http/backend-client';
import { decodedValue, encoded } from '../shared/engine/clues/secrets';
import { describeRef, hasStatus, type Kube, manifestOf, type Ref, readClusterUid } from '../shared/engine/kube';
import { messageOf } from '../shared/util/errors';
import { sha256 } from '../shared/util/text';
import { clusterInAgentToken, newAgentToken, newForwarderToken } from '../shared/util/tokens';

export interface TokenSettings {
  /** If it is given, the Secrets are not used. */
  token?: string;
  agentSecret: Ref<'Secret'>;
  forwarderSecret: Ref<'Secret'>;
  enrolment?: { token: string; cluster: string };
}

export interface Tokens {
  current(): Promise<string>;
  /** Call when the back end has refused the token. Returns whether it is worth trying again at once. */
  renew(): Promise<boolean>;
}

const tokenIn = async (kube: Kube, ref: Ref<'Secret'>): Promise<string> =>
  decodedValue(await kube.get(ref), 'token').trim();

/** The token that a Secret holds, which is `fresh` if there was no Secret. Of two replicas, the first wins. */
async function keep(kube: Kube, ref: Ref<'Secret'>, fresh: string): Promise<string> {
  if (!(await kube.get(ref))) {
    await kube.create(manifestOf(ref, { data: { token: encoded(fresh) } })).catch((error) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }
  const token = await tokenIn(kube, ref);
  if (!token)
    throw new Error(`${describeRef(ref)} has no key "token". Add that key, or name another Secret in the chart.`);
  return token;
}

/** The agent's token, from its variable or its Secret. With an enrolment token it makes its own, and registers them. */
export function tokensOf(
  settings: TokenSettings,
  kube: Kube,
  call: BackendClient,
  log: (message: string) => void,
): Tokens {
  const { agentSecret, forwarderSecret, enrolment } = settings;
  let { token } = settings;

  /** Both tokens are stored before their hashes are sent, so that a crash at any point loses nothing. */
  async function enrol({ token: enrolmentToken, cluster }: NonNullable<typeof enrolment>): Promise<void> {
    const own = await keep(kube, agentSecret, newAgentToken(cluster));
    if (clusterInAgentToken(own) !== cluster)
      throw new Error(
        `${describeRef(agentSecret)} holds a token that is not for ${cluster}. To enrol under that name, delete it and ${describeRef(forwarderSecret)}.`,
      );
    const body = {
      ...{ connection: 'agent', namespace: agentSecret.namespace, uid: await readClusterUid(kube) },
      agentTokenHash: sha256(own),
      clusterTokenHash: sha256(await keep(kube, forwarderSecret, newForwarderToken(cluster))),
    };
    await call({ method: 'PUT', path: `/v1/clusters/${cluster}`, token: enrolmentToken, body }).catch((error) => {
      throw new Error(`enrolling as ${cluster} failed, because ${messageOf(error)}`);
    });
    log(`Enrolled as ${cluster}.`);
    token = own;
  }

  return {
    async current() {
      token ||= await tokenIn(kube, agentSecret);
      if (!token && enrolment) token = await keep(kube, agentSecret, newAgentToken(enrolment.cluster));
      if (token) return token;
      throw new Error(
        `there is no token in ${describeRef(agentSecret)} yet. Run "fleetmend cluster add", or give the agent an enrolment token.`,
      );
    },
    async renew() {
      if (settings.token) return false;
      const refused = token;
      token = await tokenIn(kube, agentSecret);
      if (token && token !== refused) return true;
      if (enrolment) await enrol(enrolment);
      return enrolment !== undefined;
    },
  };
}
