import type { EditOf } from '../../engine/edits/edit';
import type { FieldChange } from '../../engine/edits/field-changes';
import { isFields, type Path } from '../../graph/paths';
import { canonical } from '../../util/text';
import { actionsIn } from '../template';
import { type Chart, chartsOf, innerOf, type NamedChart, parentsOf } from './charts';
import { Doubt } from './doubt';
import { reachKeyOf, reachOfReleases } from './release-reach';
import { allReleases, type Install, isOfChart, type Release, valuesFilesIn, valuesOrNone } from './releases';
import { isUnder, partOf, type Written, within } from './repository';
import { fieldsFor, giveAll, rulesAmong, type Search, type Site, siteAt, theOnly } from './site';

/** The value that an action prints as it is, if that is all that it does. */
export const valuePrintedBy = (action: string): Path | undefined =>
  /^(?:required "[^"]*" )?\.Values((?:\.\w+)+)(?: \| (?:required|default) "[^"]*")?$/
    .exec(innerOf(action))?.[1]
    ?.slice(1)
    .split('.');

const defaultsOf = ({ layout: { repository } }: Search, { folder }: Chart): Written<unknown>[] =>
  repository.texts.has(within(folder, 'values.yaml')) ? repository.written(within(folder, 'values.yaml')) : [];

/** Where the value at a path may come from. With a release that is one place. With none, it is any that has the path. */
export function holdersOf(search: Search, { chart, release }: Install, path: Path): Written<unknown>[] {
  const { layout } = search;
  const at = (all: Written<unknown>[]): Written<unknown>[] =>
    all.map((each) => partOf(each, ...path)).filter(({ value }) => value !== undefined);
  if (release) return at([...defaultsOf(search, chart), ...release.values()]).slice(-1);
  const isOfOtherChart = ({ path: file }: Written<unknown>): boolean =>
    !isUnder(chart.folder, file) && layout.repository.texts.has(within(file, '../Chart.yaml'));
  return layout.once(canonical(['holders', chart.folder, path]), () => {
    // The chart's own file is read first, so that it is named if it does not parse.
    defaultsOf(search, chart);
    return at(valuesFilesIn(layout.repository).filter((each) => !isOfOtherChart(each)));
  });
}

/** Throws if the chart prints a value, or something that holds it, more often than the edit means it to. */
function checkUses({ layout: { repository } }: Search, chart: Chart, path: Path, times: number): void {
  const names = path.map((_, at) => `.Values.${path.slice(0, at + 1).join('.')}`);
  const uses = chart.files.flatMap((file) =>
    actionsIn(repository.text(file))
      .filter(({ keyword = '' }) => !['if', 'else', 'comment'].includes(keyword))
      .filter(({ text }) => text.match(/\.Values[.\w]+/g)?.some((name) => names.includes(name)))
      .map(() => file),
  );
  if (uses.length > times) throw new Doubt('shared-value', uses);
}

/** Whether a release gets a value from this file. `path` is the value's, if it is known. */
function getsFrom(release: Release, { path: file }: Written<unknown>, isDefault: boolean, path?: Path): boolean {
  const values = valuesOrNone(release);
  const last = path && values.findLast((each) => partOf(each, ...path).value !== undefined);
  if (last) return last.path === file;
  return isDefault || release.deployer.path === file || values.some((each) => each.path === file);
}

function siteInHolder(
  search: Search,
  { chart, release }: { chart: NamedChart; release?: Release },
  { holder, path }: { holder: Written<unknown>; path?: Path },
  changes: FieldChange[],
  isOpen: boolean,
): Site {
  const { layout, target, edit } = search;
  const isDefault =
    layout.repository.texts.has(within(holder.path, '../Chart.yaml')) && holder.path.endsWith('values.yaml');
  const key = canonical(['values', holder.path, holder.piece, isOpen, reachKeyOf(layout, release), target, edit]);
  const reach = layout.once(key, () => {
    const releases = allReleases(layout).filter(
      (each) => isOfChart(each, chart) && getsFrom(each, holder, isDefault, path),
    );
    return reachOfReleases(search, {
      releases,
      own: release,
      chart: chartsOf(layout.repository).find(({ folder }) => holder.path === within(folder, 'values.yaml')),
      isOpen,
    });
  });
  return siteAt(search, holder, changes, reach);
}

/** Makes changes to the value that `holder` holds. `times` is how often the edited object prints that value. */
export function siteInValues(
  search: Search,
  { chart, release }: Install,
  { path, holder, times }: { path: Path; holder: Written<unknown>; times: number },
  changes: FieldChange[],
): Site {
  const { layout, cluster } = search;
  const [parent] = parentsOf(layout.repository, chart);
  if (parent) throw new Doubt('two-places', [holder.path, within(parent.folder, 'values.yaml')]);
  checkUses(search, chart, path, times);
  const isDefault = holder.path === within(chart.folder, 'values.yaml');
  const home = layout.homes.find((each) => each.cluster === cluster);
  const isNamedForIt = `-${holder.path.replace(/[/._]/g, '-')}-`.includes(`-${cluster}-`);
  if (!release && !isDefault && !isNamedForIt && !(home?.folder && isUnder(home.folder, holder.path)))
    throw new Doubt('two-places', [holder.path, within(chart.folder, 'values.yaml')]);
  return siteInHolder(search, { chart, release }, { holder, path }, changes, !release && (isDefault || !isNamedForIt));
}

function ruleListsIn(written: Written<unknown>, depth = 0): Written<unknown>[] {
  const { value, at } = written;
  if (Array.isArray(value)) return /rules$|permissions$/i.test(String(at.at(-1))) ? [written] : [];
  return isFields(value) && depth < 6
    ? Object.keys(value).flatMap((key) => ruleListsIn(partOf(written, key), depth + 1))
    : [];
}

/**
 * A chart that is not in the repository cannot be read. But if its release gives it some rules in a value, and the role
 * has just those, then that value is the one for more rules.
 */
export function siteForExtraRules(search: Search, edit: EditOf<'add-rules'>, release: Release): Site {
  const lists = release.values().flatMap((each) => ruleListsIn(each));
  const isInRole = (rule: unknown): boolean => giveAll(edit.has, [rule]);
  const fitting = lists.filter(({ value }) => {
    const rules = rulesAmong(value as unknown[]);
    return rules.some(isInRole) && rules.every((rule) => isInRole(rule) || giveAll(edit.rules, [rule]));
  });
  const holder = theOnly(fitting, new Doubt('third-party'));
  if (lists.slice(lists.indexOf(holder) + 1).some(({ at }) => at.at(-1) === holder.at.at(-1)))
    throw new Doubt('third-party');
  const role = { apiVersion: '', kind: edit.object.kind, metadata: edit.object, rules: holder.value };
  const changes = fieldsFor(edit, role)?.changes.map((change) => ({ ...change, path: [] })) ?? [];
  return siteInHolder(search, { chart: { name: edit.chart?.name ?? '' }, release }, { holder }, changes, false);
}
