import { describeEdit } from '../../engine/edits/describe';
import { describeScope, pathOf } from '../../engine/kube';
import { risksOf } from '../../engine/repairs/rbac/describe';
import { rulesByScope } from '../../engine/repairs/rbac/rules';
import { describeRule } from '../../engine/steps/plan';
import { counted, cut, distinct } from '../../util/text';
import { textOf, type Words } from '../../util/words';
import { descriptionOf } from '../incident/description';
import { rightsGivenBy } from '../incident/git-fix';
import type { Incident } from '../incident/incident';
import { asPathStep } from '../policy/git';
import type { Placement } from './placements';
import { sectionsOnEdits } from './text-of-edits';

const [BEGIN, END] = ['<!-- fleetmend:begin -->', '<!-- fleetmend:end -->'];
const MAX_LINES = 15;
const MAX_LINE = 600;
/** GitHub takes a description of 65,536 characters. */
const MAX_BLOCK = 12_000;

/** A member whose fix the pull request holds. */
export interface Shown {
  member: Incident;
  placement: Placement;
  problem?: Words;
}

/** Nothing in a code block can mention, link, format or give a command, and without backticks nothing can end it. */
function block(heading: string, lines: (string | undefined | false)[], most = MAX_LINES): string[] {
  const said = distinct(lines.filter((line) => typeof line === 'string'));
  const more = said.length > most ? [`... and ${said.length - most} more`] : [];
  const shown = said
    .slice(0, most)
    .map((line) =>
      (line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}...` : line).replace(/[^ -~]/g, '?').replace(/`|<!--/g, "'"),
    );
  return said.length > 0
    ? [`### ${heading}`, ['```text', cut(shown.join('\n'), MAX_BLOCK), ...more, '```'].join('\n')]
    : [];
}

const evidenceOf = ({ evidence }: Incident): string[] =>
  evidence.map(
    ({ origin: { source, kind = 'an object', namespace, name }, phrase, trusted }) =>
      `From ${kind} ${name ? pathOf({ namespace, name }) : `in ${namespace ?? 'the cluster'}`} (${source}${trusted ? '' : ', from elsewhere than its target'})${phrase ? `: ${phrase}` : ''}`,
  );

const nameOf = ({ target }: Incident): string => asPathStep(`${target.namespace}-${target.name}`.slice(0, 80));
export const stemOf = (incident: Incident): string => `fleetmend-${nameOf(incident)}-${incident.fingerprint}`;

/** The names of a fault's branches are counted from 1, so that a store that never knew them can find them. */
export const branchFor = (incident: Incident, id: string, count: number): string =>
  `fleetmend/${nameOf(incident)}-${id}-${count}`;

export function titleOf({ repair, target: { kind, namespace = '', name } }: Incident, placement?: Placement): string {
  const [edit] = placement?.sites.length ? placement.fix.edits.filter(({ change }) => change !== 'add-object') : [];
  if (edit && edit.change !== 'add-rules')
    return cut(describeEdit(edit), 200)
      .replace(/[^\w ./:-]/g, '_')
      .replace(/^./, (letter) => letter.toUpperCase());
  const object = `${kind} ${asPathStep(namespace)}/${asPathStep(name.slice(0, 120))}`;
  return repair === 'rbac' ? `Grant ${object} the rights that it was denied` : `Add the missing ${object}`;
}

/** `note` is a line that only fleetmend reads. */
export function bodyOf(shown: Shown[], note?: string): string {
  const members = shown.map(({ member }) => member);
  if (members.length === 0) return `${BEGIN}\n\nfleetmend has taken its fix out of this pull request.\n\n${END}`;
  const described = shown.map(({ member, placement }) => ({
    ...descriptionOf(member),
    incident: member,
    rights: rightsGivenBy(placement.fix),
  }));
  const summaries = described.map(({ summary }) => summary);
  const grants = described
    .flatMap(({ rights }) => rulesByScope(rights))
    .flatMap(({ namespace, rules }) => rules.map((rule) => `${describeRule(rule)} ${describeScope(namespace)}`));
  const allRisks = described.flatMap(({ risks = [], rights, incident }) => [
    ...(rights.length > 0 ? risksOf(pathOf(incident.target), rights) : []),
    ...risks,
  ]);
  const unowned = 'No deployment tool or controller has marked the object.';
  const owners = described.map(({ owner }) => (owner ? `The ${owner}` : unowned));
  const clusters = shown.map(
    ({ member: { cluster, id, patch }, problem }) =>
      `${cluster}: incident ${id}${patch ? ', patched for now' : ''}${problem ? `. ${textOf(problem)}` : ''}`,
  );
  const sections = [
    `This is the lasting fix for a fault that fleetmend found in ${counted(members.length, 'cluster')}.`,
    ...block('What is broken', summaries),
    ...sectionsOnEdits(shown).flatMap((section) => block(...section)),
    ...block('What this grants', grants),
    ...block('Risks', allRisks),
    ...block('Evidence', members.flatMap(evidenceOf)),
    ...block('Owner', owners),
    ...block('Clusters', clusters),
    'Once this is merged and applied, fleetmend retires any patch of its own. Closing it unmerged rejects the fix.',
    ...(note ? [note] : []),
  ];
  return [BEGIN, ...sections, END].join('\n\n');
}

/** What people have written around fleetmend's part stays. If they have taken its marks out, all of it stays. */
export function withBody(current: string, body: string): string {
  const [from, to] = [current.indexOf(BEGIN), current.indexOf(END)];
  return from < 0 || to < from ? current : current.slice(0, from) + body + current.slice(to + END.length);
}

/** For clusters whose fix could not be taken out. It stands outside fleetmend's part, and so stays. */
export function withWarnings(body: string, stuck: string[]): string {
  const warnings = distinct(stuck).map(
    (cluster) =>
      `**Do not merge this as it is. The fix for \`${asPathStep(cluster)}\` was rejected, but someone has changed its file, so fleetmend has not taken it out.**`,
  );
  return [...warnings.filter((warning) => !body.includes(warning)), body].join('\n\n');
}
