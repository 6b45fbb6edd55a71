import { PROTECTIONS, whyNeverEdited } from '../protected-files';
import { checkIsOneApplication } from './applications';
import { candidatesIn, isMadeByChart } from './chart-objects';
import { type Chart, chartsOf, originOf, type Template } from './charts';
import { Doubt } from './doubt';
import { siteInChart } from './in-chart';
import { siteInManifests, unsearchedIn } from './in-manifests';
import { checkDeployersAreAsWritten } from './patched-deployers';
import { checkStrangers } from './reach';
import { type Install, releasesFor } from './releases';
import { type Search, type Site, theOnly } from './site';
import { siteForExtraRules } from './values';

/** How the cluster installs a chart. Nothing if its release may install another chart of that name. */
function installOf(search: Search, chart: Chart): Install | undefined {
  const releases = releasesFor(search, chart);
  const isOfThisFolder = releases.every((each) => each.isFromHere && each.chart === chart.folder);
  // A subchart has no release of its own. It comes from wherever its parent does.
  const parents = search.edit.chart ? releasesFor(search, search.edit.chart) : [];
  if (!isOfThisFolder || !parents.every((each) => each.isFromHere)) return undefined;
  return { chart, release: releases.length === 1 ? releases[0] : undefined };
}

/** Nothing if no chart in the repository has the object. */
function siteInCharts(search: Search): Site | undefined {
  const { layout, edit } = search;
  const { name } = originOf(edit);
  const installs = chartsOf(layout.repository)
    .filter((chart) => chart.name === (name ?? chart.name))
    .flatMap((chart) => installOf(search, chart) ?? [])
    // An object that names no chart is looked for only in those that its cluster is known to install.
    .filter(({ release }) => name ?? release);
  const sameVersion = installs.filter(({ chart }) => chart.version === edit.chart?.version);
  const candidates = (sameVersion.length > 0 ? sameVersion : installs).flatMap((install) =>
    candidatesIn(search, install).map((template): Template & { install: Install } => ({ ...template, install })),
  );
  if (candidates.length > 0) {
    const found = theOnly(candidates, new Doubt('not-found'));
    const site = siteInChart(search, found.install, found);
    return site.need && isMadeByChart(search, found.install, found, site.need) ? { ...site, need: undefined } : site;
  }
  if (name && installs[0]) throw new Doubt('differs', [installs[0].chart.folder]);
  return undefined;
}

function siteAnywhere(search: Search): Site {
  const { layout, cluster, edit } = search;
  // If Helm has named the template, a manifest of the same name is only a look-alike.
  const inManifests = edit.chart?.template ? undefined : siteInManifests(search);
  const inCharts = edit.chart || !inManifests ? siteInCharts(search) : undefined;
  if (inManifests && inCharts) throw new Doubt('two-places', [inManifests.path, inCharts.path]);
  const site = inManifests ?? inCharts;
  if (site) return site;
  if (!edit.chart) {
    const unread = unsearchedIn(search, layout.unclaimed).find(({ code }) => code === 'unread');
    throw unsearchedIn(search, layout.unitsOf(cluster))[0] ?? unread ?? new Doubt('not-found');
  }
  const [release, other] = releasesFor(search, edit.chart);
  if (edit.change !== 'add-rules' || !release || other) throw new Doubt('third-party');
  return siteForExtraRules(search, edit, release);
}

/** The one place where an edit belongs. Nothing is rendered or run, and it throws a `Doubt` unless the place is certain. */
export function findSite(search: Search): Site {
  const site = siteAnywhere(search);
  if (site.changes.length === 0) return site;
  checkDeployersAreAsWritten(search.layout);
  if (site.isOfRules) checkIsOneApplication(search, site);
  checkStrangers(site);
  const protection = whyNeverEdited(site.path, search.layout.repository.text(site.path));
  if (protection) throw new Doubt('protected', [site.path], PROTECTIONS[protection]);
  if (!search.mayEdit(site.path)) throw new Doubt('outside-sources', [site.path]);
  return site;
}
