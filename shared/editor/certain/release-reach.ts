import { distinct } from '../../util/text';
import type { Chart } from './charts';
import { Doubt } from './doubt';
import type { Layout } from './layout';
import { isShownRight } from './needs';
import { otherInstallsOf } from './other-installs';
import { allReleases, clustersOf, type Install, type Release } from './releases';
import { listAt } from './repository';
import type { Reach, Search, Use } from './site';

function useBy({ layout, target, edit }: Search, release: Release): Use {
  const own = edit.chart?.release;
  const name = own && release.name ? target.name.replace(own, release.name) : target.name;
  const there = { ...target, name, namespace: release.namespace ?? target.namespace };
  // A subject in a template is only ever changed to an account that the chart makes.
  const isRight = edit.change !== 'subject' && isShownRight(layout, release.deployer.unit, there.namespace, edit);
  return { target: there, release: release.name, isShownRight: isRight || undefined };
}

const hasNoKnownCluster = (layout: Layout, release: Release): boolean => !clustersOf(layout, release)?.length;

const pathOf = ({ deployer }: Release): string =>
  deployer.layers.length > 0 ? deployer.unit.path || '.' : deployer.path;

/** An edit's reach is the same for the releases of all known clusters. Any other release is an unknown place, except to itself. */
export const reachKeyOf = (layout: Layout, own: Release | undefined): number | undefined =>
  own && (hasNoKnownCluster(layout, own) ? allReleases(layout).indexOf(own) : -1);

/** Who gets an edit to a chart or to its values. */
export interface Installs {
  releases: Release[];
  /** The incident's own release. */
  own?: Release;
  /** Set if the edit is in the chart itself, so that every way of installing the chart gets it. */
  chart?: Chart;
  /** Set if the file is also used in ways that the repository does not show. */
  isOpen: boolean;
}

export function reachOfReleases(search: Search, { releases, own, chart, isOpen }: Installs): Reach {
  const { layout, target, edit } = search;
  const uses = releases.map((release) => ({ release, use: useBy(search, release) }));
  const known = uses.flatMap(({ release, use }) => {
    const clusters = clustersOf(layout, release);
    return (clusters ?? layout.clusters).map((cluster) => ({ cluster, isSure: clusters !== undefined, ...use }));
  });
  const unknownPlaces = uses
    .filter(({ release }) => release !== own && hasNoKnownCluster(layout, release))
    .map(({ release, use }) => ({ path: pathOf(release), ...use }));
  const others = chart ? otherInstallsOf(search, chart, own) : [];
  const anyCluster = isOpen || others.length > 0 ? layout.clusters : [];
  const release = edit.chart?.release ?? own?.name;
  return {
    clusters: distinct([...known, ...anyCluster.map((cluster) => ({ cluster, isSure: false, target, release }))]),
    unknownPlaces: [...unknownPlaces, ...others],
    users: distinct(releases.map(pathOf)),
  };
}

const EDITED_FIELDS = /rules|subjects|roleRef|secret|serviceAccount/i;

/** Throws if Flux may patch the edited field after Helm has rendered it. */
export function checkPostRenderers({ edit }: Search, { release }: Install): void {
  if (!release) return;
  const patches = JSON.stringify(listAt(release.deployer.value, 'spec', 'postRenderers'));
  if (patches.includes(edit.object.kind) && EDITED_FIELDS.test(patches))
    throw new Doubt('patched', [release.deployer.path]);
}
