import { canonical } from '../../util/text';
import { describeRule } from '../timeline/reasons';
import { isAboutGrants, matchesAny } from './match';
import type { LabelSelector, RouteMatch } from './match-schema';
import { namesRestart, type Policy, type Rule } from './schema';

type Globs = string | string[] | undefined;

/** A glob includes another if it matches that one's own text. */
const includesGlobs = (wide: Globs, narrow: Globs): boolean =>
  [narrow ?? '*'].flat().every((each) => matchesAny(wide, each));

const includesLabels = (wide: LabelSelector = {}, narrow: LabelSelector = {}): boolean =>
  Object.entries(wide).every(([label, globs]) => Object.hasOwn(narrow, label) && includesGlobs(globs, narrow[label]));

/** Whether one match holds wherever another does. If that is not obvious, it says no. */
export function includesMatch(wide: RouteMatch, narrow: RouteMatch): boolean {
  const isAlways = wide.during?.some(
    ({ days, from, to }) => new Set(days).size % 7 === 0 && from === '00:00' && to === '24:00',
  );
  const windows = isAlways ? undefined : wide.during?.map(canonical);
  // A resource is matched with or without its group.
  const resources =
    narrow.resources &&
    [narrow.resources]
      .flat()
      .map((each) => (matchesAny(wide.resources, each) ? each : each.replace(/^([^.*]+)\.[^/*]+/, '$1')));
  return (
    (['repair', 'cluster', 'namespace', 'name', 'verbs'] as const).every((key) =>
      includesGlobs(wide[key], narrow[key]),
    ) &&
    includesGlobs(wide.resources, resources) &&
    (['clusterLabels', 'namespaceLabels'] as const).every((key) => includesLabels(wide[key], narrow[key])) &&
    (['namespaceGuessed', 'scope'] as const).every((key) => (wide[key] ?? narrow[key]) === narrow[key]) &&
    (!isAboutGrants(wide) || isAboutGrants(narrow)) &&
    // Not every target is in a namespace.
    (!wide.namespace || Boolean(narrow.namespace || narrow.namespaceLabels)) &&
    (!windows || Boolean(narrow.during?.every((window) => windows.includes(canonical(window)))))
  );
}

/** An `auto` rule must hold for all of a grant's namespaces, and so lets some grants through to a later rule. */
const letsGrantsThrough = (earlier: Rule, { match, action }: Rule): boolean =>
  earlier.action === 'auto' &&
  action !== 'auto' &&
  Boolean(earlier.match.namespace || earlier.match.namespaceLabels) &&
  matchesAny(match.repair, 'rbac');

export function warningsOnHiddenRules({ rules }: Policy): string[] {
  return rules.flatMap((rule, at) => {
    const match = isAboutGrants(rule.match) ? { repair: 'rbac', ...rule.match } : rule.match;
    // A rule that names restarts also decides those at the end of other repairs, whatever other rules come first.
    const rivals = rules.slice(0, at).filter((earlier) => !namesRestart(rule) || namesRestart(earlier));
    const hiding = rivals.filter((earlier) => includesMatch(earlier.match, match));
    const earlier = hiding.find((each) => !letsGrantsThrough(each, rule)) ?? hiding[0];
    if (!earlier) return [];
    const [hidden, by] = [rule, earlier].map((each) => describeRule({ ...each, number: rules.indexOf(each) + 1 }));
    const except = letsGrantsThrough(earlier, rule) ? ', apart from grants that reach other namespaces' : '';
    return `Rule ${hidden} is hidden by rule ${by}, which comes first and matches all that it does${except}. Move it above that one, or remove it.`;
  });
}
