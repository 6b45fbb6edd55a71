import { podsOf } from '../../engine/graph/references';
import type { Ref } from '../../engine/kube';
import { type Path, pathTo, valueAt } from '../../graph/paths';
import { matchesGlob } from '../../util/text';
import { hasAction } from '../documents';
import { spotsUnder } from '../nodes';
import { builtAmong, mayBeIn, subjectsOf } from './built';
import { globOf, isUsualFullName, originOf, type Template, templatesOf } from './charts';
import { Doubt, orDoubt } from './doubt';
import type { Need } from './needs';
import { BINDING_KINDS, checkAggregation, checkSubjects } from './others';
import type { Install } from './releases';
import { listAt, textAt } from './repository';
import { giveAll, type Search } from './site';
import { holdersOf, valuePrintedBy } from './values';

// Which document of a chart is which object, as far as its literal text and the usual names tell.

/** What an action prints in this install, if that is known without Helm. */
export function printerOf(search: Search, install: Install): (action: string) => string | undefined {
  const { chart } = install;
  const release = search.edit.chart?.release ?? install.release?.name;
  function value(...path: string[]): string | undefined {
    const holders = orDoubt(() => holdersOf(search, install, path));
    if (holders instanceof Doubt || holders.length > 1) return undefined;
    return String(holders[0]?.value ?? '');
  }
  function fullName(): string | undefined {
    const [whole, part] = [value('fullnameOverride'), value('nameOverride')];
    if (whole !== '' || part === undefined || !release) return whole || undefined;
    const name = part || chart.name;
    return (release.includes(name) ? release : `${release}-${name}`).slice(0, 63).replace(/-$/, '');
  }
  return (action) => {
    if (action === '.Release.Name') return release;
    if (action === '.Chart.Name') return chart.name;
    const [, helper] = /^include "([^"]+)" \.$/.exec(action) ?? [];
    if (helper) return isUsualFullName(search.layout.repository, chart, helper) ? fullName() : undefined;
    const path = valuePrintedBy(action);
    return (path && value(...path.map(String))) || undefined;
  };
}

/** Whether a template can make several objects, or objects of several kinds. */
const makesMany = ({ document, value }: Template): boolean =>
  hasAction(value.kind) ||
  spotsUnder(document.root, 'kind').length > 1 ||
  document.blocksAround(['kind']).some((block) => /\brange\b/.test(block));

/** The documents that could have made the edit's object. */
export function candidatesIn(search: Search, install: Install): Template[] {
  const { layout, edit } = search;
  const { kind, name, namespace } = edit.object;
  const { template } = originOf(edit);
  const files = install.chart.files.filter((path) => !template || path.endsWith(template));
  const print = printerOf(search, install);
  const all = templatesOf(layout.repository, files, kind).filter(
    ({ value }) => !namespace || matchesGlob(globOf(String(value.metadata.namespace ?? '*')), namespace),
  );
  const named = all.filter(({ value }) => matchesGlob(globOf(value.metadata.name, print), name));
  // Values that the repository does not show can change a name. That is believed only if Helm has named the template.
  const alike =
    named.length > 0 || !template ? named : all.filter(({ value }) => matchesGlob(globOf(value.metadata.name), name));
  const fitting = edit.change === 'add-rules' ? withRules(alike, edit.has) : alike;
  const many = fitting.find(makesMany);
  if (many) throw new Doubt('printed', [many.path]);
  return fitting;
}

/** Whether a part of a template may be left out although its object is made. */
const isConditional = ({ document }: Template, path: Path): boolean =>
  document.blocksAround(path).length > document.blocksAround(['kind']).length;

/** Throws if the template has what an edit adds, but only under a condition. A value is meant to decide that. */
export function checkNotSwitchedOff({ edit }: Search, template: Template): void {
  const { value } = template;
  const itemsOf = (list: Path): unknown[] => listAt(value, ...list);
  const alwaysIn = (list: Path): unknown[] => itemsOf(list).filter((_, at) => !isConditional(template, [...list, at]));
  const isOff = (list: Path, isIn: (items: unknown[]) => boolean): boolean =>
    isIn(itemsOf(list)) && !isIn(alwaysIn(list));
  const isRuleOff =
    edit.change === 'add-rules' && edit.rules.some((rule) => isOff(['rules'], (rules) => giveAll(rules, [rule])));
  const isPullSecretOff =
    edit.change === 'add-pull-secret' &&
    [[], ...podsOf(value).map(pathTo)].some((holder) =>
      isOff([...holder, 'imagePullSecrets'], (items) => items.some((each) => textAt(each, 'name') === edit.name)),
    );
  if (isRuleOff || isPullSecretOff) throw new Doubt('conditional', [template.path]);
}

/** The roles that can have exactly the rules of the live one, or failing that, all of them. */
function withRules(roles: Template[], has: unknown[]): Template[] {
  const possible = roles.filter(
    ({ document, value }) => giveAll(listAt(value, 'rules'), has) || document.actionsAt(['rules']).length > 0,
  );
  const isAlwaysThere = (role: Template, at: number): boolean =>
    role.document.isLiteral(['rules', at]) && !isConditional(role, ['rules', at]);
  const exact = possible.filter((role) =>
    giveAll(
      has,
      listAt(role.value, 'rules').filter((_, at) => isAlwaysThere(role, at)),
    ),
  );
  return exact.length > 0 ? exact : possible;
}

export const templatesNamed = (search: Search, install: Install, { kind, name }: Ref<string>): Template[] =>
  templatesOf(search.layout.repository, install.chart.files, kind).filter(({ value }) =>
    matchesGlob(globOf(value.metadata.name, printerOf(search, install)), name),
  );

/** Whether the chart itself makes what a reference needs, so that each of its releases has that. */
export function isMadeByChart(search: Search, install: Install, referrer: Template, { key, ...ref }: Need): boolean {
  const isAlwaysMade = ({ document }: Template): boolean => document.blocksAround(['kind']).length === 0;
  // If the reference names the Secret in other words, a value may point it at another one.
  const hasKey = ({ value }: Template, wanted: string): boolean =>
    ['data', 'stringData'].some((field) => valueAt(value, [field, wanted]) !== undefined) &&
    JSON.stringify(referrer.value).includes(JSON.stringify(value.metadata.name));
  const found = orDoubt(() => templatesNamed(search, install, ref));
  return !(found instanceof Doubt) && found.some((each) => isAlwaysMade(each) && (!key || hasKey(each, key)));
}

/** Throws if a binding may name anyone but the incident's account. */
export function checkTemplateSubjects(search: Search, install: Install, binding: Template): void {
  const { target } = search;
  const { document } = binding;
  const subjects = subjectsOf(binding);
  const [{ kind, name = '', namespace = '*' } = {}] = subjects;
  const isOwn =
    subjects.length === 1 &&
    kind === 'ServiceAccount' &&
    matchesGlob(globOf(name, printerOf(search, install)), target.name) &&
    matchesGlob(globOf(namespace), target.namespace ?? '');
  const printsMore =
    document.actionsAt(['subjects']).length >
    ['name', 'namespace'].flatMap((key) =>
      valueAt(binding.value, ['subjects', 0, key]) ? document.actionsAt(['subjects', 0, key]) : [],
    ).length;
  const isRepeated = document.blocksAround(['subjects', 0]).some((block) => /\brange\b/.test(block));
  if (!isOwn || printsMore || isRepeated) throw new Doubt('shared-role', [binding.path]);
}

/** Throws if the chart, or a manifest beside it, binds the role to another account. */
export function checkTemplateRoleIsOwn(search: Search, install: Install, role: Template): void {
  const { layout, edit, cluster, target } = search;
  const { kind, name, namespace } = edit.object;
  checkAggregation(role);
  const bindsIt = ({ value }: { value: unknown }, print?: ReturnType<typeof printerOf>): boolean =>
    valueAt(value, ['roleRef']) !== undefined &&
    matchesGlob(globOf(textAt(value, 'roleRef', 'kind') ?? '*'), kind) &&
    (textAt(value, 'roleRef', 'name') === role.value.metadata.name ||
      matchesGlob(globOf(textAt(value, 'roleRef', 'name') ?? '*', print), name));
  const inChart = BINDING_KINDS.flatMap((each) => templatesOf(layout.repository, install.chart.files, each)).filter(
    (binding) => bindsIt(binding, printerOf(search, install)),
  );
  for (const binding of inChart) checkTemplateSubjects(search, install, binding);
  const accounts = new Set(inChart.flatMap(subjectsOf).map((subject) => globOf(subject.name, (action) => action)));
  if (accounts.size > 1)
    throw new Doubt(
      'shared-role',
      inChart.map(({ path }) => path),
    );
  const units = [...layout.unitsOf(cluster), ...layout.unclaimed];
  for (const binding of BINDING_KINDS.flatMap((each) => builtAmong(layout.repository, units, each, name)))
    if (bindsIt(binding) && mayBeIn(binding, namespace)) checkSubjects(search, binding, target);
}
