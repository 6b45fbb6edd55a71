import type { FieldChange } from '../engine/edits/field-changes';
import { EVERY_VERB } from '../engine/repairs/rbac/rules';
import { isFields, type Path, valueAt } from '../graph/paths';
import { canonical } from '../util/text';
import type { Document } from './documents';

type Rule = Partial<Record<string, string[]>>;

/** Two rules that differ in only one field give the same rights as one rule that has the words of both there. */
function differOnlyIn(field: string, a: Rule, b: Rule): boolean {
  const rest = (rule: Rule): string =>
    canonical(
      Object.entries(rule)
        .flatMap(([key, words]) => (key === field ? [] : (words ?? []).map((word) => `${key} ${word}`)))
        .sort(),
    );
  return Boolean(a[field] && b[field]) && rest(a) === rest(b);
}

const isRule = (value: unknown): value is Rule => isFields(value) && Object.values(value).every(Array.isArray);

/** With its keys in the usual order, and its verbs in the order that the role's other rules have them. */
function withUsualOrder(rule: Rule, present: Rule[]): Rule {
  const lists = present.map(({ verbs = [] }) => verbs).filter((verbs) => verbs.length > 1);
  const isSorted = lists.length > 0 && lists.every((verbs) => verbs.join() === verbs.toSorted().join());
  const order = lists.find((verbs) => rule.verbs?.every((verb) => verbs.includes(verb))) ?? EVERY_VERB;
  const rank = (verb: string): number => (order.includes(verb) ? order.indexOf(verb) : order.length);
  const { apiGroups, resources, resourceNames, nonResourceURLs } = rule;
  return {
    apiGroups,
    resources,
    resourceNames,
    nonResourceURLs,
    verbs: rule.verbs?.toSorted(isSorted ? undefined : (a, b) => rank(a) - rank(b)),
  };
}

/**
 * The changes that give the list of rules at `path` exactly the rights of some new rules, in as few lines as a person
 * would. A verb or a resource joins a rule that is the same otherwise, if that rule is written out and is always there.
 */
export function changesForRules(document: Document, path: Path, rules: unknown[]): FieldChange[] {
  const list = valueAt(document.value, path);
  const present: unknown[] = Array.isArray(list) ? list : [];
  const depth = document.blocksAround(path).length;
  const isOpen = (at: number): boolean =>
    document.isLiteral([...path, at]) && document.blocksAround([...path, at]).length === depth;
  const [changes, append, joined] = [[] as FieldChange[], [] as Rule[], new Map<number, string>()];

  function join(rule: Rule, field: string): boolean {
    // A rule that gained both a verb and a resource would give that verb on that resource too.
    const at = present.findIndex(
      (each, index) =>
        isRule(each) && differOnlyIn(field, each, rule) && (joined.get(index) ?? field) === field && isOpen(index),
    );
    if (at < 0) return false;
    const words = rule[field]?.filter((word) => !(present[at] as Rule)[field]?.includes(word)) ?? [];
    joined.set(at, field);
    if (words.length > 0) changes.push({ path: [...path, at, field], append: words });
    return true;
  }
  for (const rule of rules.map((each) => withUsualOrder(each as Rule, present.filter(isRule)))) {
    if (join(rule, 'verbs') || join(rule, 'resources')) continue;
    const counterpart = append.find((each) => differOnlyIn('resources', each, rule));
    if (counterpart) counterpart.resources = [...(counterpart.resources ?? []), ...(rule.resources ?? [])];
    else append.push(rule);
  }
  return append.length > 0 ? [...changes, { path, append }] : changes;
}
