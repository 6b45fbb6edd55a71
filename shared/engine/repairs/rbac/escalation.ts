import type { FactOf } from '../../../findings/schema';
import { distinct, some } from '../../../util/text';
import { DAY } from '../../../util/time';
import type { Words } from '../../../util/words';
import { deniedAmong, pathOf, type Right } from '../../kube';
import { describeRule } from '../../steps/plan';
import { type Description, healthy, type Inspection, type Outcome, quiet } from '../repair';
import { whyNever } from './dangers';
import { fixFor } from './describe';
import { rightsIn, rulesFor } from './rules';

type Escalation = FactOf<'rbac-escalation-denied'>;

/** Each is one access review. */
const MAX_REVIEWED = 60;

/** The text seldom says where a Role was to go. The account's own namespace stands in for that. */
export const rightsWantedBy = ({ serviceAccount, rules = [], namespace, clusterWide }: Escalation): Right[] =>
  rightsIn({ namespace: clusterWide ? undefined : (namespace ?? serviceAccount.split('/')[0]), rules });

export function describeEscalation(account: string, lacking: Right[]): Description & { advice: Words } {
  const grantable = lacking.filter((right) => !whyNever(right));
  const listed = lacking.length > 0 ? `: ${some(rulesFor(lacking).map(describeRule), 20, '; ')}` : '';
  return {
    summary: `ServiceAccount ${account} tried to grant rights that it does not hold${listed}.`,
    advice: `${listed ? '' : 'The full error lists them. '}Either take them out of the role that it writes, or add them to its own role by hand. fleetmend never grants escalate or bind.`,
    fix: fixFor(account, grantable),
  };
}

export async function inspectEscalation(inspection: Inspection): Promise<Outcome<'rbac-escalation-denied'>> {
  const { target, evidence, kube, now } = inspection;
  // The cluster keeps no trace of a refused role, so this lasts as long as it is reported.
  const facts = evidence.flatMap(({ fact, lastSeen }) =>
    fact.kind === 'rbac-escalation-denied' && lastSeen >= now - DAY ? fact : [],
  );
  if (facts.length === 0) return quiet('It has not been reported for a day.');
  const wanted = distinct(facts.flatMap(rightsWantedBy));
  const isPlaced = facts.every(({ rules, namespace, clusterWide }) => rules && (namespace || clusterWide));
  const reviewed = await deniedAmong(kube, wanted.slice(0, MAX_REVIEWED), pathOf(target));
  const lacking = [...reviewed, ...wanted.slice(MAX_REVIEWED)];
  if (isPlaced && lacking.length === 0) return healthy('The account holds the rights that it tried to grant.');
  const described = describeEscalation(pathOf(target), lacking.length > 0 ? lacking : wanted);
  return { verdict: 'diagnosis', ...described, code: 'rbac-escalation-denied' };
}
