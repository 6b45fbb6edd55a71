import * as z from 'zod';
import type { Ref } from '../../engine/kube';
import { accountOfUser } from '../../findings/names';
import { messageOf } from '../../util/errors';
import { DAY, HOUR, iso, MINUTE, SECOND } from '../../util/time';
import type { ClusterAccess, ClusterPorts } from '../ports';
import { accessOf, type Cluster, clusters } from './clusters';
import { changeHealth } from './health';

const LIFETIME = 2 * DAY;
const RETRY = 5 * MINUTE;

const claimsSchema = z.object({ sub: z.string(), exp: z.number().optional() });

/** What a ServiceAccount token says of itself. Nothing for any other credential. */
export function claimsOf({
  credentials,
}: ClusterAccess): { account: Ref<'ServiceAccount'>; expiresAt?: number } | undefined {
  if (!('token' in credentials)) return undefined;
  try {
    const { sub, exp } = claimsSchema.parse(
      JSON.parse(Buffer.from(credentials.token.split('.')[1] ?? '', 'base64url').toString()),
    );
    const [namespace, name] = accountOfUser(sub)?.split('/') ?? [];
    return name ? { account: { kind: 'ServiceAccount', namespace, name }, expiresAt: exp && exp * SECOND } : undefined;
  } catch {
    return undefined;
  }
}

export async function sealAccess(
  ports: ClusterPorts,
  name: string,
  access: ClusterAccess,
  digest: string,
): Promise<NonNullable<Cluster['access']>> {
  const { credentials, proxyUrl, tlsServerName, caCertificate } = access;
  const expiresAt = claimsOf(access)?.expiresAt;
  const now = ports.now();
  return {
    kind: 'token' in credentials ? 'token' : 'eks',
    caCertificate,
    sealed: await ports.sealer.seal(name, JSON.stringify({ credentials, proxyUrl, tlsServerName })),
    digest,
    expiresAt,
    // Early, so that most of its life is left to ride out an outage. It seems expired if the cluster's clock is behind.
    renewAt: expiresAt && Math.round(now + (expiresAt > now ? Math.min(12 * HOUR, (expiresAt - now) / 4) : RETRY)),
  };
}

/** Swaps an expiring bearer token for a new one from the TokenRequest API. */
export async function renewCredentials(ports: ClusterPorts, name: string): Promise<void> {
  const cluster = await clusters.get(ports, name);
  const old = cluster?.access;
  if (!cluster || !old || (old.renewAt ?? Infinity) > ports.now()) return;
  const store = (access: typeof old): Promise<unknown> =>
    clusters.amend(ports, name, (current) => current.access?.sealed === old.sealed && { access });
  try {
    const access = await accessOf(ports, cluster);
    const account = claimsOf(access)?.account;
    if (!account) throw new Error('The token is not a ServiceAccount token.');
    const { token } = await ports.connect(access).requestToken(account, { expirationSeconds: LIFETIME / SECOND });
    await store(await sealAccess(ports, name, { ...access, credentials: { token } }, old.digest));
    await changeHealth(ports, name, (health) => Boolean(health.renewalProblem) && { renewalProblem: undefined });
  } catch (error) {
    await store({ ...old, renewAt: ports.now() + RETRY });
    const renewalProblem = `${messageOf(error)} It expires at ${iso(old.expiresAt ?? 0)}; after that, register the cluster again.`;
    await changeHealth(ports, name, () => ({ renewalProblem }));
  }
}
