import { readYamlFile } from '../../shared/adapters/files/yaml-file';
import { unlessForbidden } from '../../shared/engine/kube';
import { type ScanResult, scan } from '../../shared/engine/scan/scan';
import { isAtLeast } from '../../shared/engine/scan/world';
import { kindsFileSchema, tableFor } from '../../shared/graph/own-kinds';
import type { Table } from '../../shared/graph/table';
import { readSources, requireObjects, type SourceOptions } from '../../shared/sources/read-sources';
import { MultilineError } from '../../shared/util/errors';
import { withBaseFailures } from './against-base';
import { findBase } from './base';
import { withFilesOf } from './base-files';
import { readBase } from './base-sources';
import { readBaseline } from './baseline';
import { type Cluster, inEachCluster, namespaceOfContexts } from './clusters';
import { withoutLeftBehind } from './left-behind';
import { type ClusterResult, type Report, reportOf } from './report';
import { type Revisions, scanSources } from './scan-sources';
import { checkSettings, type ScanSettings } from './settings';

export interface ScanOutcome {
  /** What --format json prints. */
  report: Report;
  /** 1 for a problem at or above `failOn`, and 2 if something could not be read or rendered. */
  exitCode: 0 | 1 | 2;
  /** The sentences of `report.unread` that are about files which could not be read or rendered. */
  refusals: string[];
}

async function scanCluster(
  cluster: Cluster,
  { namespace, upgradeTo }: ScanSettings,
  table: Table,
): Promise<ScanResult> {
  if (namespace && !(await unlessForbidden<unknown>(cluster.kube.get({ kind: 'Namespace', name: namespace }), true)))
    throw new Error(`There is no namespace ${namespace}.`);
  const namespaces = namespace ? [namespace] : undefined;
  const result = await scan({ ...cluster, table, upgradeTo, namespaces, now: Date.now() });
  if (result.objects === 0 && result.unread.length > 0)
    throw new Error(`Nothing could be read.${namespace ? '' : ' Try --namespace.'} ${result.unread.join(' ')}`);
  return result;
}

const tableOf = ({ kinds }: ScanSettings): Table =>
  tableFor(kinds ? readYamlFile(kinds, 'kinds file', kindsFileSchema) : []);

export async function sourceOptionsOf(settings: ScanSettings, table = tableOf(settings)): Promise<SourceOptions> {
  const { namespace, release, values, set, download, render, onProgress, root, env } = settings;
  const chartNamespace = settings.live ? await namespaceOfContexts(settings) : undefined;
  return { table, namespace, release, values, set, download, render, onProgress, chartNamespace, root, env };
}

function checkSources({ head, base }: Revisions, paths: string[], { release, live }: ScanSettings): void {
  // A change may delete all that there was.
  if (!base?.groups.length || head.refusals.length > 0) requireObjects(head, paths);
  if (release && head.groups.length > 1)
    throw new Error('--release is for one chart, and these paths hold more than that. Name only the chart.');
  if (release && !live && !head.groups[0]?.isChart)
    throw new Error('To check manifests against a cluster, add --live.');
}

/**
 * Does what "fleetmend scan" does. With no paths it scans a cluster. It prints nothing, reads standard input only for
 * the path "-", and throws if nothing could be scanned.
 */
export async function scanPaths(paths: string[], settings: ScanSettings = {}): Promise<ScanOutcome> {
  checkSettings(paths, settings);
  const base = settings.base === undefined ? undefined : await findBase(paths, settings.base);
  const baseline = settings.baseline ? readBaseline(settings.baseline) : [];
  const table = tableOf(settings);

  function outcomeOf(
    results: ClusterResult[],
    { notices = [] as string[], refusals = [] as string[] } = {},
  ): ScanOutcome {
    const failures = results.flatMap((result) =>
      'failure' in result ? `${result.cluster} could not be scanned. ${result.failure}` : [],
    );
    if (failures.length === results.length) throw new MultilineError(failures);
    const report = reportOf(results, baseline, { notices, refusals });
    if (base) report.base = { revision: base.revision, commit: base.commit };
    // A tenant may never read everything, so what one cluster would not show does not fail the command.
    if (refusals.length > 0 || results.some((result) => 'failure' in result || result.omitted > 0))
      return { report, refusals, exitCode: 2 };
    const isFailed = report.problems.some(({ severity }) => isAtLeast(severity, settings.failOn ?? 'error'));
    return { report, refusals, exitCode: isFailed ? 1 : 0 };
  }

  async function scanRevisions(revisions: Revisions): Promise<ScanOutcome> {
    checkSources(revisions, paths, settings);
    const results = settings.live
      ? await inEachCluster(settings, (cluster) => scanSources(revisions, settings, table, cluster))
      : [await scanSources(revisions, settings, table)];
    return outcomeOf(results, withBaseFailures(revisions.head, revisions.base));
  }

  if (paths.length === 0) return outcomeOf(await inEachCluster(settings, (each) => scanCluster(each, settings, table)));
  const options = await sourceOptionsOf(settings, table);
  const head = await readSources(paths, { ...options, drafts: settings.drafts, renderUnit: settings.renderUnit });
  if (!base) return scanRevisions({ head });
  settings.onProgress?.(`Reading the files of ${base.revision}`);
  // A line number is looked up only when a problem needs it, so the base's files stay until the scan has ended.
  return withFilesOf(base, async (top) => {
    const earlier = await readBase(base, top, paths, options);
    return scanRevisions({ head: withoutLeftBehind(head, earlier), base: earlier });
  });
}
