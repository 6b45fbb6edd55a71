import type { Ref } from '../../engine/kube';
import { valueAt } from '../../graph/paths';
import { matchesGlob } from '../../util/text';
import { hasAction } from '../documents';
import { spotsUnder } from '../nodes';
import { builtBy, mayBeIn, subjectsOf } from './built';
import { globOf, isUsualFullName, originOf, type Template, templatesOf } from './charts';
import { Doubt, orDoubt } from './doubt';
import { checkAggregation, checkSubjects } from './others';
import { listAt, textAt } from './repository';
import { giveAll, type Search } from './site';
import { holdersOf, type Install, valuePrintedBy } from './values';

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

/** The roles that can have exactly the rules of the live one, or failing that, all of them. */
function withRules(roles: Template[], has: unknown[]): Template[] {
  const possible = roles.filter(
    ({ document, value }) => giveAll(listAt(value, 'rules'), has) || document.actionsAt(['rules']).length > 0,
  );
  const isAlwaysThere = ({ document }: Template, at: number): boolean =>
    document.isLiteral(['rules', at]) &&
    document.blocksAround(['rules', at]).length === document.blocksAround(['kind']).length;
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
  const kinds = ['RoleBinding', 'ClusterRoleBinding'];
  const inChart = kinds
    .flatMap((each) => templatesOf(layout.repository, install.chart.files, each))
    .filter((binding) => bindsIt(binding, printerOf(search, install)));
  for (const binding of inChart) checkTemplateSubjects(search, install, binding);
  const accounts = new Set(inChart.flatMap(subjectsOf).map((subject) => globOf(subject.name, (action) => action)));
  if (accounts.size > 1)
    throw new Doubt(
      'shared-role',
      inChart.map(({ path }) => path),
    );
  for (const unit of [...layout.unitsOf(cluster), ...layout.unclaimed])
    for (const binding of kinds.flatMap((each) => builtBy(layout.repository, unit, each)))
      if (bindsIt(binding) && mayBeIn(binding, namespace)) checkSubjects(search, binding, target);
}
