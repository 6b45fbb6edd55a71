import * as z from 'zod';
import { BUILT_IN_SOURCES, matchSource, type SecretSource } from '../../engine/clues/secret-sources';
import { canonical } from '../../util/text';
import { textOf } from '../../util/words';
import { changesOfAccess } from '../access/changes';
import { clusters } from '../fleet/clusters';
import { approvalsNeeded } from '../incident/approvals';
import { caseOf } from '../incident/case';
import { type Incident, isWaiting } from '../incident/incident';
import { decide, type Grounds } from '../policy/decide';
import type { ClusterFacts } from '../policy/match';
import { ACTIONS, type Policy } from '../policy/schema';
import { currentPolicy } from '../policy/stored';
import { changedKeys } from '../policy/text';
import type { ClusterPorts, Page } from '../ports';
import { incidentPage } from '../queries/incidents';
import { incidentViewSchema } from '../queries/view-schema';
import { describeReason } from '../timeline/reasons';
import { STATES } from '../timeline/timeline';

const BATCH_SIZE = 500;
const LABELS_MAY_BE_OLD =
  "Namespaces' labels are taken as they were at each incident's last inspection, so one that was labelled since may be treated otherwise.";

const outcomeSchema = incidentViewSchema.pick({ rule: true }).extend({
  action: z.enum([...ACTIONS, 'advise']).describe('With advise there is no plan to offer, and a person must act'),
  approvals: z.int().optional(),
  reason: z.string(),
});

export const policyChangeSchema = incidentViewSchema
  .pick({ id: true, cluster: true, repair: true, target: true, scope: true, state: true })
  .extend({
    before: outcomeSchema,
    after: outcomeSchema,
    released: z
      .boolean()
      .describe('Whether it would now be repaired with nobody asked, as far as pauses and budgets allow'),
  });

export type PolicyChange = z.infer<typeof policyChangeSchema>;
type Outcome = z.infer<typeof outcomeSchema>;

/** Nothing until it has been confirmed. */
const storedGrounds = (incident: Incident): Grounds | undefined =>
  incident.grounds && { ...incident.grounds, rights: caseOf(incident).rights };

const sourceOf = (
  { secretSources }: Policy,
  { target: { name, namespace = '' }, description: { code } }: Incident,
): SecretSource | undefined =>
  code === 'secret-missing'
    ? [...secretSources, ...BUILT_IN_SOURCES].find(
        (source) => !source.match.collectedFrom && matchSource(source, { name, namespace }),
      )
    : undefined;

/** Only an inspection can tell whether a new source works, so it is taken to. */
function withSource(grounds: Grounds, source: SecretSource | undefined): Grounds {
  const askBecause = source?.action === 'auto' ? undefined : 'Its Secret source needs approval.';
  return { ...grounds, hasPlan: source !== undefined, askBecause, autoBecause: 'Its Secret source says auto.' };
}

function outcomeOf(policy: Policy, cluster: ClusterFacts, incident: Incident, grounds: Grounds, now: number): Outcome {
  const ruling = decide(policy, cluster, incident, grounds, now);
  const { action, rule, advice } = ruling;
  const reason = describeReason(ruling.reason);
  const isOffered = (grounds.hasPlan || action === 'pull-request') && !advice;
  if (!isOffered && action !== 'ignore' && !(action === 'never' && grounds.hasPlan))
    return { action: 'advise', reason: textOf(advice ?? reason) };
  if (action === 'auto' && (incident.hold.needsApproval || incident.hold.isLatched))
    return {
      action: 'approve',
      approvals: 1,
      rule,
      reason: 'After a rejection, or a fault that keeps coming back, a person must approve.',
    };
  return { action, rule, reason, approvals: action === 'approve' ? approvalsNeeded(ruling) : undefined };
}

/** The waiting incidents that a policy would treat otherwise than the one in force does. No cluster is asked. */
export async function previewPage(
  ports: ClusterPorts,
  policy: Policy,
  after: string | undefined,
): Promise<Page<PolicyChange>> {
  const [current, now] = [await currentPolicy(ports), ports.now()];
  const state = STATES.filter((each) => isWaiting({ state: each }));
  const { items, next } = await incidentPage(ports, { state, ignored: true }, { after, limit: BATCH_SIZE });
  const names = items.map(({ cluster }) => cluster);
  const registered = await clusters.getMany(ports, names);
  const changes = items.flatMap((incident) => {
    const [stored, grounds] = [registered.get(incident.cluster)?.record, storedGrounds(incident)];
    if (!stored || !grounds || incident.abandoned) return [];
    const cluster = ports.observeOnly ? ({ ...stored, mode: 'observe' } as const) : stored;
    const source = sourceOf(policy, incident);
    const isSameSource = canonical(source) === canonical(sourceOf(current, incident));
    const before = outcomeOf(current, cluster, incident, grounds, now);
    const after = outcomeOf(policy, cluster, incident, isSameSource ? grounds : withSource(grounds, source), now);
    if (before.action === after.action && before.approvals === after.approvals) return [];
    return { ...incident, before, after, released: after.action === 'auto' };
  });
  return { items: changes, next };
}

/** What a list of incidents does not show of a change. */
export function notesOn(before: Policy, after: Policy): string[] {
  const changed = changedKeys(before, after);
  const usesLabels =
    changed.includes('rules') && [before, after].some(({ rules }) => rules.some(({ match }) => match.namespaceLabels));
  if (changed.length === 0) return ['It is the same as the policy in force.'];
  const difference = `It differs from the policy in force in: ${changed.join(', ')}.`;
  return [difference, ...changesOfAccess(before, after), ...(usesLabels ? [LABELS_MAY_BE_OLD] : [])];
}
