import { randomId } from '../../util/text';
import { HOUR } from '../../util/time';
import { raise } from '../alerts/alerts';
import type { Clearance } from '../incidents/assessed';
import type { Incident } from '../incidents/incident';
import type { Policy } from '../policy/schema';
import type { CorePorts } from '../ports';
import { type Allowance, spend } from '../store/allowances';
import { audit } from '../store/audit';
import { collection } from '../store/collection';
import { requestRecheck } from '../upkeep/recheck-walk';
import { clusterNamed } from './clusters';

export const FLEET = '*';
const LEAST_SHARE = 3;

interface Budget extends Allowance {
  cluster: string;
  /** Its key in the policy. */
  key: keyof Policy['budgets'];
  whose: string;
  variant?: string;
}

export const pauses = collection<{ cluster: string; by: string; at: number }>('pauses');

/** Returns whether a pause still applies: a cluster's own can end while the fleet's goes on. */
export async function setPaused(ports: CorePorts, cluster: string, paused: boolean, by: string): Promise<boolean> {
  if (cluster !== FLEET) await clusterNamed(ports, cluster);
  await pauses.update(ports, cluster, (current) =>
    paused ? (current ?? { cluster, by, at: ports.now() }) : undefined,
  );
  await audit(ports, { action: paused ? 'pause' : 'resume', by, cluster });
  if (!paused) await requestRecheck(ports, cluster === FLEET ? undefined : cluster);
  return paused || (await pauses.get(ports, FLEET)) !== undefined;
}

/** Why repairs are paused in a cluster, if they are. */
export async function pauseIn(ports: CorePorts, cluster: string): Promise<string | undefined> {
  const pause = (await Promise.all([FLEET, cluster].map((id) => pauses.get(ports, id)))).find(Boolean);
  return pause && `Repairs were paused by ${pause.by}.`;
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
  { policy, pause }: { policy: Policy; pause?: string },
  { cluster, target, chargedAt = 0 }: Incident,
  approved: boolean,
): Promise<Clearance> {
  if (pause) return { granted: false, reason: pause, paused: true };
  const cost = chargedAt > ports.now() - HOUR ? 0 : 1;
  const spent = approved ? undefined : await spend(ports, budgetsOf(policy, cluster, target.namespace), cost);
  if (!spent) return { granted: true, run: randomId(), approved };
  const summary = `${spent.whose} budget of ${spent.perHour} automatic repairs an hour is spent.`;
  const advice = `Further repairs wait until it refills. Approve them one by one, or raise budgets.${spent.key}.`;
  await raise(
    ports,
    { name: 'budget', cluster: spent.cluster, variant: spent.variant ?? spent.key },
    { summary, advice },
    HOUR,
  );
  return { granted: false, reason: summary };
}
