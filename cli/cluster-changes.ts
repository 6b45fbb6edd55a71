import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import { type Change, warningsBefore } from '../shared/domain/jobs/consequences';
import type { IncidentView } from '../shared/domain/queries/view-schema';
import { type ClientOptions, clientOf } from './client';
import { kubeconfigOptions } from './commands/options';
import { confirm, warn } from './output';
import { REQUEST_SPACING_MS } from './waiting';

// What the commands that change clusters have in common.

export const pathTo = (name: string): string => `/v1/clusters/${encodeURIComponent(name)}`;

export const yesOption = (): Option => new Option('--yes', 'at a terminal, do not ask first');

export const withChartOptions = (command: Command): Command =>
  kubeconfigOptions(command).option(
    '--namespace <name>',
    'where the chart is installed (default: as registered, or fleetmend)',
  );

/** Says what a change would mean for the incidents of some clusters, and at a terminal, asks once whether to go on. */
export async function warnFirst(
  change: Change,
  names: string[],
  options: ClientOptions & { yes?: boolean },
): Promise<void> {
  const client = clientOf(options);
  const warnings: string[] = [];
  for (const cluster of names) {
    const reading = client.list<IncidentView>('/v1/incidents', { cluster, ignored: true });
    const [incidents] = await Promise.all([reading, sleep(REQUEST_SPACING_MS)]);
    warnings.push(...warningsBefore(change, cluster, incidents));
  }
  for (const warning of warnings) warn(warning);
  if (warnings.length > 0 && !options.yes && !options.json) await confirm('Go on?', 'Nothing was changed.');
}
