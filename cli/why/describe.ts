import { describeRef, pathOf } from '../../shared/engine/kube';
import type { FoundCause, Link, WhyAnswer } from '../../shared/engine/why/answer';
import type { UsedByAnswer } from '../../shared/engine/why/used-by';
import type { User } from '../../shared/engine/why/users';
import { some } from '../../shared/util/text';
import { indent, type Lines, paragraphs, section, table } from '../output';
import { yamlLines } from '../yaml-lines';

const MAX_CHILDREN = 12;
const MAX_CAUSES = 4;

const leadsToBreak = (link: Link): boolean => link.isBroken === true || link.children.some(leadsToBreak);

/** An object in the root's namespace goes by its name alone. */
function describeLink(link: Link, home: string | undefined): string {
  const { kind, name, namespace, via, state, isBroken } = link;
  const object = `${kind} ${namespace === home ? name : pathOf(link)}`;
  return `${isBroken ? '✗ ' : ''}${object}${via ? ` (${via})` : ''}${state ? `: ${state}` : ''}`;
}

function branchesOf({ children }: Link, home: string | undefined): string[] {
  const shown = children.filter((child, at) => at < MAX_CHILDREN || leadsToBreak(child));
  const branches = shown.map((child) => [describeLink(child, home), ...branchesOf(child, home)]);
  if (shown.length < children.length) branches.push([`and ${children.length - shown.length} more`]);
  return branches.flatMap(([first, ...rest], at) => {
    const isLast = at === branches.length - 1;
    return [`${isLast ? '└─' : '├─'} ${first}`, ...indent(rest, isLast ? '   ' : '│  ')];
  });
}

const headingOf = ({ summary, isConfirmed }: FoundCause): string =>
  `${isConfirmed ? 'Cause' : 'Likely cause, not confirmed'}: ${summary}`;

function describeCause(cause: FoundCause, { kind, name }: Link): Lines {
  const { evidence, owner, steps, diff, yaml, afterwards, risks } = cause;
  const hasObjects = yaml !== undefined && /^[^#\n]/m.test(yaml);
  const edit = diff ? indent(diff.trimEnd().split('\n')) : [];
  const lead = diff && hasObjects ? ['Or, to leave those files as they are, apply this:'] : [];
  const objects = yaml && (hasObjects || !diff) ? indent(yamlLines(yaml)) : [];
  const fix = [steps, edit, lead, objects, afterwards, risks.map((risk) => `Risk: ${risk}`)];
  return paragraphs([
    [headingOf(cause), indent([evidence, owner !== `${kind} ${name}` && owner && `Managed by ${owner}.`])],
    section('Fix:', paragraphs(fix)),
  ]);
}

export const describeWhy = ({ summary, tree, causes, seen, unread }: WhyAnswer): Lines =>
  paragraphs([
    [describeLink(tree, undefined), branchesOf(tree, tree.namespace)],
    causes.length === 0 && summary,
    ...causes.slice(0, MAX_CAUSES).map((cause) => describeCause(cause, tree)),
    section('More causes, whose fixes --json shows:', causes.slice(MAX_CAUSES).map(headingOf)),
    section(causes.length > 0 ? 'Also seen:' : 'Seen:', seen),
    section('Not read:', unread),
  ]);

const usersTable = (users: User[]): string[] =>
  table(
    ['KIND', 'NAMESPACE', 'NAME', 'VIA'],
    users.map(({ kind, namespace, name, via, isOptional, isIdle }) => [
      ...[kind, namespace, name],
      `${via}${isOptional ? ' (optional)' : ''}${isIdle ? ' (runs no pods now)' : ''}`,
    ]),
  );

export function describeUsedBy({ target, exists, users, unread }: UsedByAnswer): Lines {
  const what = `${target.key ? `the key ${target.key} of ` : ''}${describeRef(target)}`;
  const named = users.filter(({ reach = 'name' }) => reach === 'name');
  const readers = users.filter((user) => !named.includes(user));
  const restarts = users.flatMap(({ podsToRestart, ...user }) =>
    podsToRestart ? `${describeRef(user)}: ${some(podsToRestart)}` : [],
  );
  const nobody = unread.length > 0 ? `Nothing that could be read names ${what}.` : `Nothing names ${what}.`;
  return paragraphs([
    named.length > 0
      ? section(`These use ${what}${exists === false ? ', which does not exist' : ''}:`, usersTable(named))
      : nobody,
    section('After a rotation, these pods keep the old value until they are restarted:', restarts),
    readers.length > 0 &&
      section('These may read it too, and only their own code shows whether they do:', usersTable(readers)),
    section('Not read:', unread),
  ]);
}
