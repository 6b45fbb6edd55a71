import { deniedAmong, type Kube, type Right } from '../../engine/kube';
import { describeRight } from '../../engine/plans/plan';
import { some } from '../../util/text';
import { iso } from '../../util/time';
import { messageOf } from '../errors';
import type { ClusterPorts } from '../ports';
import { accessOf, type Cluster } from './clusters';
import { claimsOf } from './credentials';
import { healths, troubleIn } from './health';
import { reach } from './reach';

export interface CheckResult {
  name: string;
  /** `off` is a right that may be withheld on purpose. */
  status: 'ok' | 'off' | 'failed';
  detail: string;
}

const RBAC = 'rbac.authorization.k8s.io';
const may = (verbs: string, resource: string, apiGroup = '', subresource?: string): Right[] =>
  verbs.split(' ').map((verb) => ({ verb, apiGroup, resource, subresource }));

const NEEDS: { name: string; chartValue: string; rights: Right[]; essential?: boolean }[] = [
  {
    name: 'inspection',
    chartValue: 'repairer.enabled',
    essential: true,
    rights: [
      ...may('get', 'namespaces'),
      ...may('get', 'serviceaccounts'),
      ...may('list', 'clusterrolebindings', RBAC),
      ...may('create', 'subjectaccessreviews', 'authorization.k8s.io'),
    ],
  },
  { name: 'reading Secrets', chartValue: 'repairer.readNamespaces', rights: may('get list', 'secrets') },
  {
    name: 'rbac',
    chartValue: 'repairer.repairs.rbac.enabled',
    rights: [...may('create delete', 'roles', RBAC), ...may('create delete', 'rolebindings', RBAC)],
  },
  {
    name: 'rbac beyond Events',
    chartValue: 'repairer.repairs.rbac.escalate',
    rights: may('escalate bind', 'roles', RBAC),
  },
  {
    name: 'token',
    chartValue: 'repairer.repairs.token.enabled',
    rights: [...may('create delete', 'secrets'), ...may('patch', 'serviceaccounts')],
  },
  {
    name: 'secret-type',
    chartValue: 'repairer.repairs.secretType.enabled',
    rights: may('create delete patch', 'secrets'),
  },
  {
    name: 'missing-secret',
    chartValue: 'repairer.repairs.missingSecret.enabled',
    rights: [...may('create delete', 'secrets'), ...may('create', 'serviceaccounts', '', 'token')],
  },
  {
    name: 'service-account',
    chartValue: 'repairer.repairs.serviceAccount.enabled',
    rights: may('create delete', 'serviceaccounts'),
  },
];

function checkRights(kube: Kube, namespace: string | undefined): Promise<CheckResult[]> {
  return Promise.all(
    NEEDS.map(async ({ name, chartValue, rights, essential }): Promise<CheckResult> => {
      const asked = essential ? rights : rights.map((right) => ({ ...right, namespace }));
      const lacking = (await deniedAmong(kube, asked)).map(describeRight);
      const where = namespace && !essential ? `in ${namespace}` : 'in every namespace';
      if (lacking.length === 0) return { name, status: 'ok', detail: `permitted ${where}` };
      return {
        name,
        status: essential ? 'failed' : 'off',
        detail: `may not ${some(lacking, 1)} ${where}; see the chart value ${chartValue}`,
      };
    }),
  );
}

async function checkApiServer(
  ports: ClusterPorts,
  cluster: Cluster,
  namespace: string | undefined,
): Promise<CheckResult[]> {
  try {
    const { kube } = await reach(ports, cluster, true);
    const results: CheckResult[] = [
      { name: 'API server', status: 'ok', detail: `${cluster.server} runs ${await kube.version()}` },
    ];
    const account = cluster.access?.expiresAt && claimsOf(await accessOf(ports, cluster))?.account;
    if (account) {
      const renews = await kube.allows({
        verb: 'create',
        resource: 'serviceaccounts',
        subresource: 'token',
        namespace: account.namespace,
        name: account.name,
      });
      const detail = `${renews ? 'renews itself' : 'may not renew itself'}; this one expires at ${iso(cluster.access?.expiresAt ?? 0)}`;
      results.push({ name: 'repairer token', status: renews ? 'ok' : 'failed', detail });
    }
    return [...results, ...(await checkRights(kube, namespace))];
  } catch (error) {
    return [{ name: 'API server', status: 'failed', detail: messageOf(error) }];
  }
}

async function checkForwarder(ports: ClusterPorts, name: string): Promise<CheckResult[]> {
  const health = await healths.get(ports, name);
  if (!health?.heardAt)
    return [{ name: 'forwarder', status: 'failed', detail: 'has never reported; check its URL and token' }];
  const isSilent = health.silentAt === undefined || health.silentAt < ports.now();
  const troubled = troubleIn(health.sources);
  return [
    {
      name: 'forwarder',
      status: isSilent && health.alerts ? 'failed' : 'ok',
      detail: `last reported at ${iso(health.heardAt)}`,
    },
    ...troubled.map(
      ({ name, state, problem }): CheckResult => ({
        name: `source ${name}`,
        status: 'failed',
        detail: problem ?? state,
      }),
    ),
  ];
}

/** What is unreachable or not permitted. Rights are asked for one namespace, or else for all. */
export async function checkCluster(ports: ClusterPorts, cluster: Cluster, namespace?: string): Promise<CheckResult[]> {
  return [...(await checkApiServer(ports, cluster, namespace)), ...(await checkForwarder(ports, cluster.name))];
}
