import pMap from 'p-map';
import { keepHeapSmall } from '../../forwarder/heap';
import { readYamlFile } from '../../shared/adapters/files/yaml-file';
import type { fromKubeconfig } from '../../shared/adapters/kube/kubeconfig';
import { unlessForbidden } from '../../shared/engine/kube';
import type { Manifested } from '../../shared/engine/scan/outline';
import { type ScanResult, scan } from '../../shared/engine/scan/scan';
import { isAtLeast, type Severity } from '../../shared/engine/scan/world';
import { kindsFileSchema, tableFor } from '../../shared/graph/own-kinds';
import type { Table } from '../../shared/graph/table';
import { readSources, requireObjects, type Sources } from '../../shared/sources/read-sources';
import { MultilineError, messageOf } from '../../shared/util/errors';
import { counted } from '../../shared/util/text';
import { print, printJson, warn } from '../output';
import { readBaseline } from './baseline';
import { scanGroups } from './groups';
import { progressLine } from './progress';
import { type ClusterResult, describeReport, MAX_NOTICES, reportOf } from './report';
import { sarifOf } from './sarif';

const CLUSTERS_AT_ONCE = 4;

export interface ScanFlags {
  live?: boolean;
  kubeconfig?: string;
  context?: string[];
  allContexts?: boolean;
  namespace?: string;
  release?: string;
  upgradeTo?: number;
  format: 'text' | 'json' | 'sarif';
  failOn: Severity;
  baseline?: string;
  kinds?: string;
  values?: string[];
  set?: string[];
  download?: boolean;
  render?: boolean;
}

/** Those that state no namespace go where kubectl would put them. */
const placedIn = (namespace: string, manifests: Manifested[]): Manifested[] =>
  manifests.map((each) =>
    each.isPlaced
      ? each
      : { ...each, isPlaced: true, object: { ...each.object, metadata: { ...each.object.metadata, namespace } } },
  );

async function contextsOf(flags: ScanFlags): Promise<ReturnType<typeof fromKubeconfig>[]> {
  const { contextNames, fromKubeconfig } = await import('../../shared/adapters/kube/kubeconfig');
  const [file, path] = [flags.kubeconfig, process.env.KUBECONFIG];
  const names = flags.allContexts ? contextNames(file, path) : [...new Set(flags.context)];
  return (names.length > 0 ? names : [undefined]).map((context) => fromKubeconfig({ file, path, context }));
}

async function scanClusters(flags: ScanFlags, table: Table, sources: Sources | undefined): Promise<ClusterResult[]> {
  const { kubeClient } = await import('../../shared/adapters/kube/client');
  const contexts = await contextsOf(flags);
  const progress = progressLine();

  async function scanOne(context: (typeof contexts)[number]): Promise<ScanResult> {
    const { name, connection, namespace: home = 'default' } = context;
    const [kube, { namespace, upgradeTo, release }] = [kubeClient(connection), flags];
    const only = sources ? undefined : namespace;
    if (only && !(await unlessForbidden<unknown>(kube.get({ kind: 'Namespace', name: only }), true)))
      throw new Error(`There is no namespace ${only}.`);
    const scanWith = (manifests?: Manifested[]): Promise<ScanResult> =>
      scan({
        kube,
        table,
        home,
        upgradeTo,
        release,
        now: Date.now(),
        namespaces: only ? [only] : undefined,
        manifests: manifests && placedIn(home, manifests),
        onProgress: (kind, objects) =>
          progress.show(`Reading each ${kind} in ${name}, with ${counted(objects, 'object')} so far`),
      });
    const result = await (sources ? scanGroups(sources, ({ manifests }) => scanWith(manifests)) : scanWith());
    if (!sources && result.objects === 0 && result.unread.length > 0)
      throw new Error(`Nothing could be read.${namespace ? '' : ' Try --namespace.'} ${result.unread.join(' ')}`);
    return result;
  }
  const scanning = pMap(
    contexts,
    (context): Promise<ClusterResult> =>
      scanOne(context).then(
        (result) => ({ cluster: context.name, ...result }),
        (error) => ({ cluster: context.name, failure: messageOf(error) }),
      ),
    { concurrency: CLUSTERS_AT_ONCE },
  );
  return scanning.finally(progress.clear);
}

/** Helm installs a chart in the context's namespace. A chart is rendered once, so several contexts must agree on it. */
async function namespaceOfContexts(flags: ScanFlags): Promise<string | undefined> {
  const namespaces = new Set((await contextsOf(flags)).map(({ namespace }) => namespace));
  return namespaces.size === 1 ? [...namespaces][0] : undefined;
}

async function readPaths(paths: string[], flags: ScanFlags, table: Table): Promise<Sources> {
  const progress = progressLine();
  const { namespace, release, values, set, download, render } = flags;
  const options = { table, namespace, release, values, set, download, render, onProgress: progress.show };
  const chartNamespace = flags.live ? await namespaceOfContexts(flags) : undefined;
  const sources = await readSources(paths, { ...options, chartNamespace }).finally(progress.clear);
  requireObjects(sources, paths);
  if (release && sources.groups.length > 1)
    throw new Error('--release is for one chart, and these paths hold more than that. Name only the chart.');
  if (release && !flags.live && !sources.groups[0]?.isChart)
    throw new Error('To check manifests against a cluster, add --live.');
  return sources;
}

/** Returns the exit code. */
async function scanAndReport(paths: string[], flags: ScanFlags): Promise<number> {
  const isLive = flags.live || paths.length === 0;
  if (!isLive && (flags.kubeconfig || flags.context || flags.allContexts))
    throw new Error('To check manifests against a cluster, add --live.');
  if (flags.release && paths.length === 0)
    throw new Error('--release is for manifests. Name them, or pipe them in with "-".');
  if (paths.length === 0 && (flags.values || flags.set || flags.download))
    throw new Error('--values, --set and --download are for rendering. Name a chart or a repository.');
  if (paths.length === 0) keepHeapSmall();
  const baseline = flags.baseline ? readBaseline(flags.baseline) : [];
  const table = tableFor(flags.kinds ? readYamlFile(flags.kinds, 'kinds file', kindsFileSchema) : []);
  const sources = paths.length > 0 ? await readPaths(paths, flags, table) : undefined;
  const { notices = [], refusals = [] } = sources ?? {};

  const results =
    sources && !flags.live
      ? [
          await scanGroups(sources, ({ manifests }) =>
            scan({ manifests, table, upgradeTo: flags.upgradeTo, now: Date.now() }),
          ),
        ]
      : await scanClusters(flags, table, sources);
  const failures = results.flatMap((result) =>
    'failure' in result ? `${result.cluster} could not be scanned. ${result.failure}` : [],
  );
  if (failures.length === results.length) throw new MultilineError(failures);
  const report = reportOf(results, baseline, { notices, refusals });
  if (flags.format === 'text') print(describeReport(report));
  else printJson(flags.format === 'json' ? report : sarifOf(report));
  for (const sentence of (flags.format === 'text' ? refusals : report.unread).slice(0, MAX_NOTICES)) warn(sentence);
  // A tenant may never read everything, so what one cluster would not show does not fail the command.
  if (refusals.length > 0 || results.some((result) => 'failure' in result || result.omitted > 0)) return 2;
  return report.problems.some(({ severity }) => isAtLeast(severity, flags.failOn)) ? 1 : 0;
}

/** Unlike other commands it fails with 2, because 1 means that it found something. */
export async function runScan(paths: string[], flags: ScanFlags): Promise<void> {
  process.exitCode = await scanAndReport(paths, flags).catch((error) => {
    throw Object.assign(error, { exitCode: 2 });
  });
}
