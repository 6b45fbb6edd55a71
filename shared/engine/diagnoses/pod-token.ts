import { INVALIDATED_LABEL, TOKEN_FOLDER, TOKEN_TYPE } from '../../findings/names';
import type { Fact, FactOf } from '../../findings/schema';
import { secretUsesOf } from '../../graph/secret-uses';
import { iso, timeOf } from '../../util/time';
import { howToReplace } from '../clues/advice';
import { expiriesOf } from '../clues/expiry';
import { accountOfToken, isRefusedToken } from '../clues/refused-tokens';
import { isStillReported, NO_LONGER_REPORTED, PODS_ARE_GONE, reportersAccount, reportingPod } from '../clues/reports';
import { decodedValue } from '../clues/secrets';
import { workloadOwnerOf } from '../clues/workload-owner';
import { describeRef, type KubeReader, type Live, secretRef } from '../kube';
import { type Description, handedOn, healthy, type Inspection, type Outcome, type Repair } from '../repairs/repair';
import { outdatedLike } from '../restarts/outdated';
import { inspectNetworkPlugin, NETWORK_PLUGIN } from './network-plugin';

type Fault = FactOf<'token-rejected' | 'token-not-mounted'>;
const CODES = {
  'token-rejected': "The API server rejects the token of a pod, or of its node's network plugin.",
  'token-not-mounted': 'A pod calls the API server, and has no token mounted.',
};
type Code = keyof typeof CODES;
/** `isOutdated` is set if a new pod would not have the fault. It tells which other pods have it too. */
type Finding = Required<Pick<Description, 'summary' | 'advice'>> & { isOutdated?(pod: Live<'Pod'>): boolean };

const STALE_TOKEN =
  'A mounted token is replaced about every hour, so a client that reads it only once is refused in the end. Restart the pod, and upgrade its Kubernetes client. If it uses a kubeconfig of its own, renew the token in that.';

const mountsToken = ({ spec }: Live<'Pod'>): boolean =>
  spec?.containers.every(({ volumeMounts }) =>
    volumeMounts?.some(({ mountPath }) => mountPath.replace(/\/$/, '') === TOKEN_FOLDER),
  ) ?? false;

function notMounted(pod: Live<'Pod'>, account: Live<'ServiceAccount'> | undefined): Finding {
  const summary = (why: string): string => `Pod ${pod.metadata.name} has no ServiceAccount token, because ${why}.`;
  const advice = 'If it is meant to call the API server, set automountServiceAccountToken: true in its template.';
  if (pod.spec?.automountServiceAccountToken === false)
    return { summary: summary('its spec has automountServiceAccountToken: false'), advice };
  if (account?.automountServiceAccountToken === false)
    return {
      summary: summary(`its account, ${account.metadata.name}, has automountServiceAccountToken: false`),
      advice,
    };
  return {
    summary: summary('its account did not mount one when the pod was created'),
    advice: 'A new pod gets one.',
    isOutdated: (each) => !mountsToken(each) && each.spec?.automountServiceAccountToken !== false,
  };
}

async function rejected(
  { kube, now }: Inspection,
  pod: Live<'Pod'>,
  account: Live<'ServiceAccount'> | undefined,
): Promise<Finding> {
  const summary = (why = ''): string =>
    `The API server rejects the token of Pod ${pod.metadata.name}${why && `, because ${why}`}.`;
  if (!account)
    return {
      summary: summary('its account has been deleted'),
      advice: `Create the account again. The pod must then be replaced. ${howToReplace(pod.metadata)}`,
    };
  const isOlderThanAccount = ({ metadata }: Live<'Pod'>): boolean =>
    timeOf(account.metadata.creationTimestamp) > timeOf(metadata.creationTimestamp);
  if (isOlderThanAccount(pod))
    return {
      summary: summary(`its account, ${account.metadata.name}, was deleted and made again after the pod was`),
      advice: 'A new pod gets a token of the new account.',
      isOutdated: isOlderThanAccount,
    };
  for (const { name } of secretUsesOf(pod.spec)) {
    const ref = secretRef(pod.metadata.namespace, name);
    const secret = await kube.get(ref);
    const expired = secret && expiriesOf(secret).find(({ what, until }) => what === 'token' && until <= now);
    const advice =
      'It is best to have the client use the token that is mounted for it. Otherwise put a new token in the Secret, and restart the pod.';
    if (secret?.metadata.labels?.[INVALIDATED_LABEL])
      return { summary: summary(`the one in ${describeRef(ref)} was invalidated for lack of use`), advice };
    if (expired) return { summary: summary(`the one in ${describeRef(ref)} expired at ${iso(expired.until)}`), advice };
    if (secret?.type === TOKEN_TYPE && !(await kube.userOf(decodedValue(secret, 'token'))))
      return {
        summary: summary(`it refuses the one in ${describeRef(ref)}`),
        advice: `That token was probably signed with a key that the cluster no longer has, or copied from another cluster. ${advice}`,
      };
  }
  return { summary: summary(), advice: STALE_TOKEN };
}

/** A token Secret of the pod's that the repair `token` can give a new token. */
async function refusedTokenOf(
  kube: KubeReader,
  { metadata: { namespace }, spec }: Live<'Pod'>,
): Promise<Fact | undefined> {
  for (const { name } of secretUsesOf(spec)) {
    const secret = await kube.get(secretRef(namespace, name));
    if (secret && (await isRefusedToken(kube, secret)))
      return { kind: 'token-missing', cause: 'refused', namespace, name: accountOfToken(secret), secret: name };
  }
  return undefined;
}

async function inspectPod(inspection: Inspection<Fault>): Promise<Outcome<Code>> {
  const { target, variant, evidence, kube, now } = inspection;
  const pod = await reportingPod(inspection);
  if (!pod) return PODS_ARE_GONE;
  if (variant === 'not-mounted' && mountsToken(pod)) return healthy('The pod has its token mounted.');
  if (!isStillReported(evidence, now)) return NO_LONGER_REPORTED;
  const fact = variant === 'rejected' && (await refusedTokenOf(kube, pod));
  if (fact)
    return handedOn(
      'The token in one of its Secrets is refused, which has an incident of its own.',
      evidence.map((report) => ({ ...report, fact })),
    );
  const account = await kube.get({ ...target, kind: 'ServiceAccount' });
  const described = { verdict: 'diagnosis', owner: (await workloadOwnerOf(kube, pod.metadata))?.description } as const;
  const { isOutdated, ...finding } =
    variant === 'not-mounted' ? notMounted(pod, account) : await rejected(inspection, pod, account);
  const restarts = account && isOutdated && (await outdatedLike(kube, pod, isOutdated));
  if (variant === 'not-mounted') return { ...described, code: 'token-not-mounted', ...finding, restarts };
  return { ...described, code: 'token-rejected', mayClear: true, ...finding, restarts };
}

export const podToken: Repair<Fault, Code> = {
  name: 'pod-token',
  facts: ['token-rejected', 'token-not-mounted'],
  codes: CODES,
  needs: [],

  claim(fact, origin) {
    if (fact.kind === 'token-not-mounted') return reportersAccount(origin, 'not-mounted');
    if (!fact.holder) return reportersAccount(origin, 'rejected');
    const { kind, namespace: name } = origin;
    const isOnPod = fact.holder === 'network-plugin' && kind === 'Pod' && origin.source === 'events';
    if (!isOnPod || !name) return undefined;
    const target = fact.node ? { kind: 'Node', name: fact.node } : { kind: 'Namespace', name };
    return { target: { ...target, clusterScoped: true }, variant: fact.holder };
  },

  inspect: (inspection) => (inspection.variant === 'network-plugin' ? inspectNetworkPlugin : inspectPod)(inspection),

  explain(fact) {
    if (fact.kind === 'token-not-mounted')
      return {
        summary: 'A pod has no ServiceAccount token mounted.',
        advice:
          'Look for automountServiceAccountToken: false on the pod or its account. Outside a pod, give the client a kubeconfig.',
      };
    return fact.holder === 'network-plugin'
      ? NETWORK_PLUGIN
      : {
          summary: "The API server does not accept a client's credentials. They have probably expired or been revoked.",
          advice: `If this is your own kubectl, sign in again. If it is a pod, check that its account still exists. ${STALE_TOKEN}`,
        };
  },
};
