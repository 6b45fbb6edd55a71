import { ACCOUNT_ANNOTATION, INVALIDATED_LABEL, TOKEN_TYPE } from '../../findings/names';
import type { KubeReader, Live } from '../kube';
import { jwtClaims } from './expiry';
import { decodedValue } from './secrets';

/** The account that a token Secret is for. */
export const accountOfToken = ({ type, metadata }: Live<'Secret'>): string | undefined =>
  type === TOKEN_TYPE ? metadata.annotations?.[ACCOUNT_ANNOTATION] : undefined;

/**
 * Whether a token Secret holds a token that was signed for it, and that the API server no longer accepts. That happens when
 * a cluster gets a new signing key, or when the Secret is restored into another cluster.
 */
export async function isRefusedToken(kube: KubeReader, secret: Live<'Secret'>): Promise<boolean> {
  const { namespace, name, labels } = secret.metadata;
  const token = decodedValue(secret, 'token');
  const claims = jwtClaims(token);
  const isItsOwn =
    claims.sub === `system:serviceaccount:${namespace}:${accountOfToken(secret)}` &&
    claims['kubernetes.io/serviceaccount/secret.name'] === name;
  // The API server would refuse a new token in an invalidated Secret too.
  return isItsOwn && !labels?.[INVALIDATED_LABEL] && !(await kube.userOf(token));
}
