import { some } from '../../util/text';
import { deniedAmong, type KubeReader, may, RBAC_GROUP } from '../kube';
import type { ResultOf } from '../protocol/messages';
import { REPAIRS } from '../repairs/registry';
import type { Need } from '../repairs/repair';
import { describeRight } from '../steps/plan';

export type CheckResult = ResultOf<'check'>[number];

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

/** Which of the rights that repairs need the caller has, in one namespace or else in all. */
export function checkRights(kube: KubeReader, namespace: string | undefined): Promise<CheckResult[]> {
  return Promise.all(
    NEEDS.map(async (need): Promise<CheckResult> => {
      const { name, chartValue, rights } = need;
      const essential = need === INSPECTION;
      const asked = essential ? rights : rights.map((right) => ({ ...right, namespace }));
      const lacking = (await deniedAmong(kube, asked)).map(describeRight);
      const where = namespace && !essential ? `in ${namespace}` : 'in every namespace';
      if (lacking.length === 0) return { name, status: 'ok', detail: `permitted by RBAC ${where}` };
      const moved = essential ? '. If the chart has an agent now, run "fleetmend cluster add" again' : '';
      return {
        name,
        status: essential ? 'failed' : 'off',
        detail: `may not ${some(lacking, 1)} ${where}; see the chart value ${chartValue}${moved}`,
      };
    }),
  );
}
