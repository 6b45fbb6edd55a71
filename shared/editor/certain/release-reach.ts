import { valueAt } from '../../graph/paths';
import { distinct } from '../../util/text';
import { contentsOf } from './built';
import { Doubt } from './doubt';
import { isShownRight } from './needs';
import { clustersOf, type Install, type Release } from './releases';
import { listAt, textAt, within } from './repository';
import type { Reach, Reached, Search } from './site';

function reachedBy({ layout, target, edit }: Search, release: Release): Reached[] {
  const own = edit.chart?.release;
  const name = own && release.name ? target.name.replace(own, release.name) : target.name;
  const there = { ...target, name, namespace: release.namespace ?? target.namespace };
  // A subject in a template is only ever changed to an account that the chart makes.
  const isRight = edit.change !== 'subject' && isShownRight(layout, release.deployer.unit, there.namespace, edit);
  const known = clustersOf(layout, release);
  return (known ?? layout.clusters).map((cluster) => ({
    cluster,
    isSure: known !== undefined,
    target: there,
    release: release.name,
    isShownRight: isRight || undefined,
  }));
}

/** `isOpen` is set if the chart is also installed in ways that the repository does not show. */
export function reachOfReleases(search: Search, releases: Release[], isOpen: boolean): Reach {
  const { layout, target, edit } = search;
  const known = releases.flatMap((release) => reachedBy(search, release));
  const others = layout.clusters.map((cluster) => ({ cluster, isSure: false, target, release: edit.chart?.release }));
  const users = releases.map(({ deployer }) =>
    deployer.layers.length > 0 ? deployer.unit.path || '.' : deployer.path,
  );
  return { clusters: distinct(isOpen ? [...known, ...others] : known), users: distinct(users) };
}

const EDITED_FIELDS = /rules|subjects|roleRef|secret|serviceAccount/i;

/** Throws if Flux may patch the edited field after Helm has rendered it. */
export function checkPostRenderers({ edit }: Search, { release }: Install): void {
  if (!release) return;
  const patches = JSON.stringify(listAt(release.deployer.value, 'spec', 'postRenderers'));
  if (patches.includes(edit.object.kind) && EDITED_FIELDS.test(patches))
    throw new Doubt('patched', [release.deployer.path]);
}

/** An ApplicationSet with one destination makes many applications there, and not one application in many clusters. */
function makesManyApplications(set: unknown, folder: string): boolean {
  const spec = valueAt(set, ['spec', 'template', 'spec']);
  const usesChart = [valueAt(spec, ['source']), ...listAt(spec, 'sources')].some(
    (source) => within('', textAt(source, 'path') ?? '-') === folder,
  );
  const destination = textAt(spec, 'destination', 'server') ?? textAt(spec, 'destination', 'name') ?? '';
  return usesChart && !destination.includes('{{');
}

/** Throws if an ApplicationSet would give a new rule to many applications. */
export function checkApplicationSets({ layout, edit }: Search, { chart }: Install): void {
  if (edit.change !== 'add-rules') return;
  const sets = layout.once('application sets', () =>
    layout.units.flatMap((unit) => contentsOf(layout.repository, unit, 'ApplicationSet').built),
  );
  const set = sets.find(({ value }) => makesManyApplications(value, chart.folder));
  if (set) throw new Doubt('other-apps', [set.path]);
}
