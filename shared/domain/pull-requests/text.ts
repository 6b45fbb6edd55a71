import { describeScope, pathOf } from '../../engine/kube';
import { risksOf } from '../../engine/repairs/rbac/describe';
import { rulesByScope } from '../../engine/repairs/rbac/rules';
import { describeRule } from '../../engine/steps/plan';
import { counted, distinct } from '../../util/text';
import { textOf } from '../../util/words';
import { descriptionOf } from '../incident/description';
import { rightsGivenBy, wantedInGit } from '../incident/git-fix';
import type { Incident } from '../incident/incident';
import { asPathStep } from '../policy/git';

const [BEGIN, END] = ['<!-- fleetmend:begin -->', '<!-- fleetmend:end -->'];
const MAX_LINES = 15;
const MAX_LINE = 600;

/** Nothing in a code block can mention, link, format or give a command, and without backticks nothing can end it. */
function block(heading: string, lines: (string | undefined | false)[]): string[] {
  const said = distinct(lines.filter((line) => typeof line === 'string'));
  const more = said.length > MAX_LINES ? [`... and ${said.length - MAX_LINES} more`] : [];
  const shown = said
    .slice(0, MAX_LINES)
    .map((line) =>
      (line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}...` : line).replace(/[^ -~]/g, '?').replace(/`|<!--/g, "'"),
    );
  return said.length > 0 ? [`### ${heading}`, ['```text', ...shown, ...more, '```'].join('\n')] : [];
}

const evidenceOf = ({ evidence }: Incident): string[] =>
  evidence.map(
    ({ origin: { source, kind = 'an object', namespace, name = '' }, phrase, trusted }) =>
      `From ${kind} ${pathOf({ namespace, name })} (${source}${trusted ? '' : ', from elsewhere than its target'})${phrase ? `: ${phrase}` : ''}`,
  );

const nameOf = ({ target }: Incident): string => asPathStep(`${target.namespace}-${target.name}`.slice(0, 80));
export const stemOf = (incident: Incident): string => `fleetmend-${nameOf(incident)}-${incident.fingerprint}`;

/** The names of a fault's branches are counted from 1, so that a store that never knew them can find them. */
export const branchFor = (incident: Incident, id: string, count: number): string =>
  `fleetmend/${nameOf(incident)}-${id}-${count}`;

/** The description of a pull request that fleetmend has closed begins with these words. */
export const CLOSING_NOTE = '**fleetmend closed this, because';

export function titleOf({ repair, target: { kind, namespace = '', name } }: Incident): string {
  const object = `${kind} ${asPathStep(namespace)}/${asPathStep(name.slice(0, 120))}`;
  return repair === 'rbac' ? `Grant ${object} the rights that it was denied` : `Add the missing ${object}`;
}

/** `members` are the incidents whose fixes it holds. */
export function bodyOf(members: Incident[]): string {
  if (members.length === 0) return `${BEGIN}\n\nfleetmend has taken its fix out of this pull request.\n\n${END}`;
  const described = members.map((each) => ({
    ...descriptionOf(each),
    incident: each,
    rights: rightsGivenBy(wantedInGit(each)),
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
  const clusters = members.map(({ cluster, id, patch, pullRequest }) => {
    const problem = pullRequest?.problem ? `. ${textOf(pullRequest.problem)}` : '';
    return `${cluster}: incident ${id}${patch ? ', patched for now' : ''}${problem}`;
  });
  const sections = [
    `This is the lasting fix for a fault that fleetmend found in ${counted(members.length, 'cluster')}.`,
    ...block('What is broken', summaries),
    ...block('What this grants', grants),
    ...block('Risks', allRisks),
    ...block('Evidence', members.flatMap(evidenceOf)),
    ...block('Owner', owners),
    ...block('Clusters', clusters),
    'Once this is merged and applied, fleetmend removes any grant of its own. Closing it unmerged rejects the fix.',
  ];
  return [BEGIN, ...sections, END].join('\n\n');
}

/** What people have written around fleetmend's part stays. If they have taken its marks out, all of it stays. */
export function withBody(current: string, body: string): string {
  const [from, to] = [current.indexOf(BEGIN), current.indexOf(END)];
  return from < 0 || to < from ? current : current.slice(0, from) + body + current.slice(to + END.length);
}

/** For incidents whose fix could not be taken out. It stands outside fleetmend's part, and so stays. */
export function withWarnings(body: string, stranded: Incident[]): string {
  const warnings = stranded.map(
    ({ cluster }) =>
      `**Do not merge this as it is. The fix for \`${asPathStep(cluster)}\` was rejected, but someone has changed its file, so fleetmend has not taken it out.**`,
  );
  return [...warnings.filter((warning) => !body.includes(warning)), body].join('\n\n');
}
