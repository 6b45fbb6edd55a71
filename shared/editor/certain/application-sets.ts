import { valueAt } from '../../graph/paths';
import { type Built, contentsOf } from './built';
import type { NamedChart } from './charts';
import { Doubt } from './doubt';
import { originOfAddress } from './other-repositories';
import { type Install, isOfChart } from './releases';
import { listAt, textAt, within } from './repository';
import type { Search, UnknownPlace } from './site';

/** An ApplicationSet that installs a chart. It may do so in clusters that fleetmend does not know. */
interface ChartSet {
  set: Built;
  source: unknown;
}

const PLACE = /\{\{\s*\.?(?:cluster(?:Name)?|env(?:ironment)?|region)\s*\}\}/g;
const ANY_PARAMETER = /\{\{.*?\}\}/g;

const specOf = ({ value }: Built): unknown => valueAt(value, ['spec', 'template', 'spec']);

export function setsOf({ layout }: Search, chart: NamedChart): ChartSet[] {
  const sets = layout.once('application sets', () =>
    layout.units.flatMap((unit) => contentsOf(layout.repository, unit, 'ApplicationSet').built),
  );
  const chartIn = (source: unknown): string => within('', textAt(source, 'chart') ?? textAt(source, 'path') ?? '-');
  return sets.flatMap((set) =>
    [valueAt(specOf(set), ['source']), ...listAt(specOf(set), 'sources')]
      .filter((source) => isOfChart({ chart: chartIn(source) }, chart))
      .map((source) => ({ set, source })),
  );
}

/** Its release and namespace, without the parameters that only say where it runs. Any other parameter stays in them. */
export function strangerOf({ target }: Search, { set, source }: ChartSet): UnknownPlace {
  const isByCluster = listAt(set.value, 'spec', 'generators').every((each) => valueAt(each, ['clusters']));
  const withoutPlace = (text?: string): string | undefined => text?.replace(isByCluster ? ANY_PARAMETER : PLACE, '');
  const release = textAt(source, 'helm', 'releaseName') ?? textAt(set.value, 'spec', 'template', 'metadata', 'name');
  const namespace = withoutPlace(textAt(specOf(set), 'destination', 'namespace')) ?? target.namespace;
  return { path: set.path, release: withoutPlace(release), target: { ...target, namespace } };
}

/** Throws if an ApplicationSet may install another copy of the chart, or would give a new rule to many applications. */
export function checkApplicationSets(search: Search, { chart, release }: Install): void {
  const { layout, edit } = search;
  for (const { set, source } of setsOf(search, chart)) {
    if (!release && originOfAddress(layout.repository, textAt(source, 'repoURL')) !== 'this')
      throw new Doubt('other-source', [set.path]);
    // With one destination it makes many applications there, and not one application in many clusters.
    const destination = textAt(specOf(set), 'destination', 'server') ?? textAt(specOf(set), 'destination', 'name');
    if (edit.change === 'add-rules' && !destination?.includes('{{')) throw new Doubt('other-apps', [set.path]);
  }
}
