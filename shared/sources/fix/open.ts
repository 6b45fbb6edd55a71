import { join } from 'node:path';
import type { Edit } from '../../engine/edits/edit';
import { messageOf } from '../../util/errors';
import { canonical } from '../../util/text';
import type { RemoteChart } from '../deployers/deployer';
import { runTool, withScratch } from '../render/tools';
import { Checkout, type FixOptions } from './checkout';

async function download(
  { url, name, version }: RemoteChart,
  into: string,
  scratch: string,
  checkout: Checkout,
): Promise<string> {
  if (!/^(?:https?|oci):\/\//.test(url) || !/^\w[\w.-]*$/.test(name))
    throw new Error('Its address is not one of a chart.');
  const isRegistry = url.startsWith('oci:');
  const flags = [
    `--untardir=${into}`,
    ...(version ? [`--version=${version}`] : []),
    ...(isRegistry ? [] : [`--repo=${url}`]),
  ];
  const chart = isRegistry ? `${url.replace(/\/$/, '')}/${name}` : name;
  const options = { ...checkout.options, repository: checkout.repository };
  if ((await runTool(['helm', 'pull', '--untar', ...flags, '--', chart], scratch, options)) === undefined)
    throw new Error('It needs helm, which is not on the PATH.');
  return join(into, name);
}

/**
 * Reads the paths as the cluster that these edits come from has them: a chart gets that release's name and namespace.
 * With `download`, the remote charts that the edits name are there for as long as `work` runs.
 */
export function withCheckoutFor<T>(
  edits: Edit[],
  paths: string[],
  given: FixOptions,
  work: (checkout: Checkout) => Promise<T>,
): Promise<T> {
  const charts = edits.flatMap(({ chart }) => chart ?? []);
  const names = charts.flatMap(({ name, template }) => [name, template?.split('/')[0]]);
  const namespaces = edits.map(
    (edit) => edit.object.namespace ?? (edit.change === 'subject' ? edit.to.namespace : undefined),
  );
  const remote = new Map<string, { chart: RemoteChart; folder?: string }>();
  const checkout = new Checkout(paths, {
    ...given,
    release: given.release ?? charts.find(({ release }) => release)?.release,
    chartNamespace: given.chartNamespace ?? namespaces.find(Boolean),
    folderOfChart(chart) {
      if (given.download && names.includes(chart.name) && !remote.has(canonical(chart)))
        remote.set(canonical(chart), { chart });
      return remote.get(canonical(chart))?.folder;
    },
  });
  return withScratch(async (scratch) => {
    await checkout.read();
    const failures: string[] = [];
    for (const [at, entry] of [...remote.values()].entries())
      entry.folder = await download(entry.chart, join(scratch, `chart-${at}`), scratch, checkout).catch(
        (error) => void failures.push(`Cannot download the chart ${entry.chart.name}. ${messageOf(error)}`),
      );
    if (remote.size > 0) await checkout.read();
    checkout.unread.unshift(...failures);
    return work(checkout);
  });
}
