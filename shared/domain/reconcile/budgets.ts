import { randomId } from '../../util/text';
import { HOUR } from '../../util/time';
import { FLEET } from '../alerts/alert';
import { raise } from '../alerts/raise';
import type { Pause } from '../fleet/pauses';
import { type Clearance, refusedBy } from '../incident/assessment';
import type { Incident } from '../incident/incident';
import type { Policy } from '../policy/schema';
import type { CorePorts } from '../ports';
import { type Allowance, spend } from '../store/allowances';
import { describeReason } from '../timeline/reasons';

const LEAST_SHARE = 3;

interface Budget extends Allowance {
  cluster: string;
  /** Its key in the policy. */
  key: keyof Policy['budgets'];
  whose: string;
  variant?: string;
}

/** Narrowest first, so that a namespace which has had its share takes nothing from the others. */
function budgetsOf({ budgets }: Policy, cluster: string, namespace = ''): Budget[] {
  const { perClusterPerHour, perFleetPerHour } = budgets;
  const { perNamespacePerHour = Math.max(LEAST_SHARE, Math.ceil(perClusterPerHour / 2)) } = budgets;
  const share: Budget = {
    id: `repairs/${cluster}/${namespace}`,
    perHour: perNamespacePerHour,
    cluster,
    key: 'perNamespacePerHour',
    whose: `The namespace ${namespace}'s`,
    variant: `namespace/${namespace}`,
  };
  return [
    ...(perNamespacePerHour < perClusterPerHour ? [share] : []),
    { id: `repairs/${cluster}`, perHour: perClusterPerHour, cluster, key: 'perClusterPerHour', whose: "The cluster's" },
    { id: `repairs/${FLEET}`, perHour: perFleetPerHour, cluster: FLEET, key: 'perFleetPerHour', whose: "The fleet's" },
  ];
}

/** The pause and the budgets. An automatic run is charged to the budgets, once; an approved one is not. */
export async function clearanceFor(
  ports: CorePorts,
  { policy, pause }: { policy: Policy; pause?: Pause },
  { cluster, target, activeRun: { chargedAt = 0 } }: Incident,
  approved: boolean,
): Promise<Clearance> {
  if (pause) return refusedBy(pause);
  const cost = chargedAt > ports.now() - HOUR ? 0 : 1;
  const spent = approved ? undefined : await spend(ports, budgetsOf(policy, cluster, target.namespace), cost);
  if (!spent) return { granted: true, run: randomId(), approved };
  const reason = { code: 'budget-spent', whose: spent.whose, perHour: spent.perHour } as const;
  const advice = `Further repairs wait until it refills. Approve them one by one, or raise budgets.${spent.key}.`;
  const key = { name: 'budget', cluster: spent.cluster, variant: spent.variant ?? spent.key } as const;
  await raise(ports, key, { summary: describeReason(reason), advice }, HOUR);
  return { granted: false, reason };
}
