import type { V1PodTemplateSpec } from '@kubernetes/client-node';
import type { FactOf } from '../../findings/schema';
import { some } from '../../util/text';
import { blank } from '../clues/advice';
import { workloadOwnerOf } from '../clues/workload-owner';
import { describeRef, type Metadata } from '../kube';
import { healthy, type Repair } from '../repairs/repair';

const API_VERSIONS: Partial<Record<string, string>> = {
  ReplicaSet: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  Job: 'batch/v1',
  ReplicationController: 'v1',
};

/** What those kinds have between them. */
interface Workload {
  metadata: Metadata;
  spec?: { replicas?: number; template?: V1PodTemplateSpec };
  status?: Partial<
    Record<'replicas' | 'desiredNumberScheduled' | 'currentNumberScheduled' | 'active' | 'succeeded', number>
  >;
}

function hasItsPods({ spec, status = {} }: Workload): boolean {
  const { replicas, desiredNumberScheduled, currentNumberScheduled, active = 0, succeeded = 0 } = status;
  return (replicas ?? currentNumberScheduled ?? active + succeeded) >= (spec?.replicas ?? desiredNumberScheduled ?? 1);
}

/** What the pods ask for that OpenShift's default constraint does not allow. */
function demandsOf({ spec }: V1PodTemplateSpec = {}): string[] {
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  const contexts = containers.map(({ securityContext }) => securityContext ?? {});
  const user = [...contexts, spec?.securityContext ?? {}].find(({ runAsUser }) => runAsUser !== undefined)?.runAsUser;
  const demands = {
    [`runAsUser ${user}`]: user !== undefined,
    [`fsGroup ${spec?.securityContext?.fsGroup}`]: spec?.securityContext?.fsGroup !== undefined,
    'a privileged container': contexts.some(({ privileged }) => privileged),
    'added capabilities': contexts.some(({ capabilities }) =>
      capabilities?.add?.some((each) => each !== 'NET_BIND_SERVICE'),
    ),
    'a hostPath volume': spec?.volumes?.some(({ hostPath }) => hostPath),
    "the host's network or processes": spec?.hostNetwork || spec?.hostPID || spec?.hostIPC,
  };
  return Object.keys(demands).filter((demand) => demands[demand]);
}

const adviceFor = (account: string, namespace: string): string =>
  `It is best to let OpenShift choose the user and group, and to drop what the pods do not need. fleetmend never grants an SCC. An administrator can set the variables in this command, and run it: oc adm policy add-scc-to-user ${blank('SCC')} -z ${account} -n ${namespace}`;

export const scc: Repair<FactOf<'scc-denied'>, 'scc-denied'> = {
  name: 'scc',
  facts: ['scc-denied'],
  codes: { 'scc-denied': "No OpenShift security context constraint admits a workload's pods." },
  needs: [],

  claim(_, { kind = '', namespace, name }) {
    const apiVersion = Object.hasOwn(API_VERSIONS, kind) ? API_VERSIONS[kind] : undefined;
    return apiVersion && namespace && name ? { target: { apiVersion, kind, namespace, name } } : undefined;
  },

  async inspect({ target, kube }) {
    const workload: Workload | undefined = await kube.get(target);
    if (!workload || hasItsPods(workload)) return healthy(`${describeRef(target)} lacks no pods.`);
    const template = workload.spec?.template;
    const [account, demands] = [template?.spec?.serviceAccountName || 'default', demandsOf(template)];
    return {
      ...{ verdict: 'diagnosis', code: 'scc-denied', mayClear: true },
      owner: (await workloadOwnerOf(kube, workload.metadata))?.description,
      summary: `No security context constraint that the account ${account} may use admits the pods of ${describeRef(target)}${demands.length > 0 ? `, which ask for ${some(demands, 6)}` : ''}.`,
      advice: adviceFor(account, target.namespace ?? ''),
    };
  },

  explain: () => ({
    summary: 'No OpenShift security context constraint admits a pod.',
    advice: adviceFor(blank('ACCOUNT'), blank('NAMESPACE')),
  }),
};
