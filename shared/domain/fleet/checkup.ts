import { deniedAmong, type Kube, may, RBAC_GROUP } from '../../engine/kube';
import { describeRight } from '../../engine/plans/plan';
import { REPAIRS } from '../../engine/repairs/registry';
import type { Need } from '../../engine/repairs/repair';
import { messageOf } from '../../util/errors';
import { some } from '../../util/text';
import { iso } from '../../util/time';
import type { ClusterPorts } from '../ports';
import { accessOf, type Cluster } from './clusters';
import { claimsOf } from './credentials';
import { failingSources, healths } from './health';
import { reach } from './reach';

export interface CheckResult {
  name: string;
  /** `off` is a right that may be withheld on purpose. */
  status: 'ok' | 'off' | 'failed';
  detail: string;
}

const INSPECTION: Need = {
  name: 'inspection',
  chartValue: 'repairer.enabled',
  rights: [
    ...may('get', 'namespaces'),
    ...may('get', 'serviceaccounts'),
    ...may('list', 'clusterrolebindings', RBAC_GROUP),
    ...may('create', 'subjectaccessreviews', 'authorization.k8s.io'),
  ],
};

const NEEDS: Need[] = [
  INSPECTION,
  { name: 'reading Secrets', chartValue: 'repairer.readNamespaces', rights: may('get list', 'secrets') },
  ...REPAIRS.flatMap(({ needs }) => needs),
];

function checkRights(kube: Kube, namespace: string | undefined): Promise<CheckResult[]> {
  return Promise.all(
    NEEDS.map(async (need): Promise<CheckResult> => {
      const { name, chartValue, rights } = need;
      const essential = need === INSPECTION;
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
    const { kube } = await reach(ports, cluster, { isUrgent: true });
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
  const troubled = failingSources(health.sources);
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
