import * as z from 'zod';
import { isSameWorkload, TROUBLE_WORDS, type WorkloadState } from '../../engine/clues/workloads';
import { distinct } from '../../util/text';
import { isAlertName } from '../alerts/alert';
import { descriptionOf } from '../incident/description';
import type { Incident } from '../incident/incident';
import { statusIfAwake } from '../incident/status';
import { STATUSES } from '../incident/statuses';
import { repairWords } from './repair-words';

export const headlineSchema = z.object({
  title: z.string().describe('Which workload is broken, and how. It names the target if no workload is known'),
  cause: z.string(),
});

export type Headline = z.infer<typeof headlineSchema>;

/** A workload that a fault affects. Its pods are known only if they could be read. */
export type Affected = Pick<WorkloadState, 'kind' | 'namespace' | 'name'> & Partial<WorkloadState>;

const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet', 'CronJob', 'Job'];

/** The workloads that were seen to be affected, with those that fail first. With none, those that reported the fault. */
export function affectedBy({ description: { workloads = [] }, evidence, target }: Incident): Affected[] {
  if (workloads.length > 0) return workloads.toSorted((a, b) => Number(!a.trouble) - Number(!b.trouble));
  const reporters = evidence.flatMap(({ origin, trusted }) => {
    const { kind = '', name } = origin.workload ?? origin;
    const { namespace } = origin;
    return trusted && name && namespace && WORKLOAD_KINDS.includes(kind) ? { kind, namespace, name } : [];
  });
  return distinct(reporters).filter((each) => !isSameWorkload(each, target));
}

/** How each kind of fault shows, in a workload whose pods do not show it, and in the target itself. */
const SYMPTOMS: Partial<Record<string, [inWorkload: string, inTarget: string]>> = {
  rbac: ['is denied a right', 'is denied a right'],
  'bare-denial': ['is denied a right', 'is denied a right'],
  token: ['has no working token', 'has no working token'],
  'pod-token': ['has no working token', 'has no working token'],
  'secret-type': ['cannot use a Secret', 'has the wrong type'],
  'missing-secret': ['lacks a Secret or a key', 'is missing or incomplete'],
  'service-account': ['lacks its ServiceAccount', 'is missing'],
  'image-pull': ['cannot pull its image', 'cannot be used to pull an image'],
  'secret-value': ['reads a malformed value', 'has a malformed value'],
  restart: ['is refused since a Secret changed', 'has changed under running pods'],
  expiry: ['uses a credential that runs out', 'holds a credential that runs out'],
  webhook: ['is refused by a webhook', 'is not trusted'],
  identity: ['is refused by its identity provider', 'is refused by its identity provider'],
  scc: ['is not admitted', 'is not admitted'],
  'helm-ownership': ['cannot be deployed', 'is not owned by its Helm release'],
  'dangling-binding': ['lacks a binding', 'names something that does not exist'],
  'foreign-owner': ['may lose an object', 'has an owner in another namespace'],
  'provider-class': ['lacks its SecretProviderClass', 'is missing'],
  'reference-grant': ['may not use a Secret', 'may not use a Secret'],
  supplier: ['lacks a Secret', 'cannot supply Secrets'],
};

export const symptomOf = (repair: string, where: 'workload' | 'target'): string =>
  SYMPTOMS[repair]?.[where === 'workload' ? 0 : 1] ?? 'has a fault';

/** Nothing if its pods work, or could not be read. */
function troubleIn({ pods, working, trouble }: Affected): string | undefined {
  if (pods === 0) return 'has no pods';
  if (!trouble || !pods) return undefined;
  return working ? `${TROUBLE_WORDS[trouble]} in ${pods - working} of ${pods} pods` : TROUBLE_WORDS[trouble];
}

/** Whether nothing is known to be broken any longer. */
export function hasEnded(incident: Incident): boolean {
  return STATUSES[statusIfAwake(incident)][1] === 'good';
}

function endingOf({ state, description }: Incident): string {
  if (state === 'resolved') return 'is no longer affected';
  return description.workloads?.length ? 'works again' : 'is repaired';
}

export const nameOf = ({ kind, namespace, name }: { kind: string; namespace?: string; name: string }): string =>
  `${kind} ${namespace ? `${namespace}/` : ''}${name}`;

/** For a fault of which only the kind and the target are known. */
export const titleOfTarget = ({ repair, target }: Pick<Incident, 'repair' | 'target'>, isOver: boolean): string =>
  isAlertName(repair)
    ? repairWords(repair)
    : `${nameOf(target)} ${isOver ? 'is no longer affected' : symptomOf(repair, 'target')}`;

function titleOf(incident: Incident, isOver: boolean): string {
  const { repair, target } = incident;
  if (isAlertName(repair)) return repairWords(repair);
  const [first, ...others] = affectedBy(incident);
  if (statusIfAwake(incident) === 'patch-changed') return `${nameOf(first ?? target)} may break again`;
  const ending = isOver && (hasEnded(incident) ? endingOf(incident) : 'is no longer affected');
  if (!first) return `${nameOf(target)} ${ending || symptomOf(repair, 'target')}`;
  const how = ending || (!hasEnded(incident) && troubleIn(first)) || symptomOf(repair, 'workload');
  const more = others.length === 1 ? '1 other workload' : `${others.length} other workloads`;
  return `${nameOf(first)} ${how}${others.length > 0 ? ` (and ${more})` : ''}`;
}

/**
 * Says which workload is broken and how, and then the cause. When one incident speaks for its group, `isOver` says whether
 * the fault has ended in the whole group.
 */
export const headlineOf = (incident: Incident, isOver = hasEnded(incident)): Headline => ({
  title: titleOf(incident, isOver),
  cause: descriptionOf(incident).summary,
});
