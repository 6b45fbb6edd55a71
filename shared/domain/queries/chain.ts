import * as z from 'zod';
import { describeScope, type Manifest, pathOf, type Right } from '../../engine/kube';
import { describeRight, grantsOf } from '../../engine/steps/plan';
import type { Fact } from '../../findings/schema';
import { distinct, some } from '../../util/text';
import { isAlertName } from '../alerts/alert';
import type { Incident } from '../incident/incident';
import { statusIfAwake } from '../incident/status';
import { type Affected, affectedBy, symptomOf } from './headline';

export const linkSchema = z.object({
  relation: z.string().optional().describe('How the link before it depends on it, such as "runs as"'),
  kind: z.string().describe('A kind of object, or Right, Key or Registry'),
  name: z.string().optional().describe('Absent if there is no such object, or its name is not known'),
  state: z.enum(['sound', 'affected', 'broken', 'mended']),
  note: z.string().optional(),
});

type Link = z.infer<typeof linkSchema>;

const factsOf = ({ evidence }: Incident): Fact[] => evidence.map(({ fact }) => fact);

/** The values that the reports give for one field. */
const reported = (incident: Incident, field: string): string | undefined =>
  some(distinct(factsOf(incident).flatMap((fact) => (fact as Record<string, string>)[field] ?? [])), 3) || undefined;

/** What is wrong with the last link, where its reason code says more than its kind of fault does. */
const FLAWS: Partial<Record<string, string>> = {
  'binding-subject-missing': 'Names an account that does not exist',
  'binding-role-missing': 'Names a role that does not exist',
  'binding-misplaced': 'Is in another namespace or scope',
  'role-unbound': 'None binds the role that has these rights',
  'token-missing': 'Does not exist',
  'token-refused': 'Holds a token that is refused',
  'token-unfilled': 'Was never filled',
  'secret-missing': 'Does not exist',
  'secret-key-missing': 'Is not in the Secret',
  'producer-failed': 'What should make it is failing',
  'producer-pending': 'Has not been made yet',
  'secret-value-malformed': 'Has a malformed value',
  'pull-secret-none': 'Wants a login, and the pods have none',
  'pull-secret-other-registry': 'The pods have no login for it',
  'pull-secret-malformed': 'The pods have no usable login',
  'pull-credentials-refused': 'Refuses the login',
  'pull-pods-outdated': 'The pods have not tried the new login',
  'pods-hold-old-value': 'Has changed, and pods hold its old value',
  'certificate-expiring': 'Will soon expire',
  'certificate-expired': 'Has expired',
  'token-expiring': 'Will soon expire',
  'token-expired': 'Has expired',
};

function flawOf({ repair, description: { code = '' } }: Incident): string {
  const symptom = symptomOf(repair, 'target');
  return FLAWS[code] ?? symptom.charAt(0).toUpperCase() + symptom.slice(1);
}

function deniedRightsOf(incident: Incident): Right[] {
  const planned = grantsOf(incident.plan).flatMap(({ right, isCompanion }) => (isCompanion ? [] : right));
  if (planned.length > 0) return planned;
  return factsOf(incident).flatMap((fact) => (fact.kind === 'rbac-denied' && fact.verb ? fact : []));
}

/** The binding or role that should give the account its rights. */
function grantorOf({ description: { code = '', cause, fix }, scope }: Incident): Link {
  const broken = { relation: 'gets its rights from', state: 'broken' } as const;
  const role = fix?.edits?.find(({ change }) => change === 'add-rules')?.object;
  if (role && !FLAWS[code]) return { ...broken, kind: role.kind, name: pathOf(role), note: 'Lacks a rule' };
  // For the other causes, the manifests hold a binding that has yet to be made.
  const isLive = code === 'binding-subject-missing' || code === 'binding-role-missing';
  const manifests = (isLive ? (cause?.manifests ?? []) : []) as Manifest[];
  const binding = manifests.find(({ roleRef }) => roleRef);
  return {
    ...broken,
    kind: binding?.kind ?? (scope ? 'RoleBinding' : 'ClusterRoleBinding'),
    name: binding && pathOf(binding.metadata),
    note: FLAWS[code] ?? 'None gives it this right',
  };
}

/** The links after the target. With none, the target itself is the broken one. */
function linksBeyond(incident: Incident): Link[] {
  const { repair, target } = incident;
  const last = (relation: string, kind: string, name?: string): Link[] => [
    { relation, kind, name, state: 'broken', note: flawOf(incident) },
  ];
  if (repair === 'rbac') {
    const rights = deniedRightsOf(incident);
    if (!rights[0]) return [];
    const name = `${some(distinct(rights.map(describeRight)), 4)} ${describeScope(rights[0].namespace)}`;
    return [grantorOf(incident), { relation: 'should give', kind: 'Right', name, state: 'affected', note: 'Denied' }];
  }
  if (repair === 'token' && target.kind === 'ServiceAccount')
    return last('has its token in', 'Secret', reported(incident, 'secret'));
  if (repair === 'image-pull') return last('pulls from', 'Registry', reported(incident, 'registry'));
  const isAboutKey =
    repair === 'secret-value' || repair === 'expiry' || incident.description.code === 'secret-key-missing';
  const key = isAboutKey && target.kind === 'Secret' ? reported(incident, 'key') : undefined;
  return key ? last('should hold', 'Key', key) : [];
}

function linkOfWorkload(workload: Affected, isOver: boolean): Link {
  const { kind, pods, working = 0, trouble } = workload;
  const isFailing = trouble !== undefined || pods === 0;
  const note = pods === undefined ? undefined : `${working} of ${pods} ${pods === 1 ? 'pod works' : 'pods work'}`;
  return { kind, name: pathOf(workload), state: isOver && !isFailing ? 'sound' : 'affected', note };
}

const RELATIONS: Partial<Record<string, string>> = { ServiceAccount: 'runs as', Secret: 'reads' };

/** The objects between a workload and what is broken, in order. It is empty for an alert, and once the fault has cleared. */
export function chainOf(incident: Incident): Link[] {
  const { repair, target, state } = incident;
  if (isAlertName(repair) || state === 'resolved') return [];
  const isPatched = state === 'repaired' && statusIfAwake(incident) !== 'patch-changed';
  const [[workload], beyond] = [affectedBy(incident), linksBeyond(incident)];
  const own: Link = {
    relation: workload && (RELATIONS[target.kind] ?? 'depends on'),
    kind: target.kind,
    name: pathOf(target),
    ...(beyond.length > 0 ? { state: 'sound' } : { state: 'broken', note: flawOf(incident) }),
  };
  // A grant leaves the account's own role and binding as they were.
  const mendedNoteOf = ({ note }: Link): string =>
    repair === 'rbac' ? `${note}. A patch gives the right instead` : `Before the repair: ${note}`;
  const afterRepair = (link: Link): Link => {
    if (!isPatched || link.state === 'sound') return link;
    return link.state === 'broken'
      ? { ...link, state: 'mended', note: mendedNoteOf(link) }
      : { ...link, state: 'sound', note: 'Granted' };
  };
  return [...(workload ? [linkOfWorkload(workload, state === 'repaired')] : []), ...[own, ...beyond].map(afterRepair)];
}
