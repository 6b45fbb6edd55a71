import { type Command, InvalidArgumentError } from 'commander';
import type { PatchView } from '../../shared/domain/patches/inventory';
import type { IncidentView } from '../../shared/domain/queries/view';
import { collect } from '../../shared/engine/kube';
import { DAY, HOUR, MINUTE, SECOND } from '../../shared/util/time';
import { type ClientOptions, clientOf, remote } from '../client';
import { lookUp, settled, stateLine } from '../decide';
import { age, type Lines, show, table, warn } from '../output';
import { targetOf } from './incident';

interface ListOptions extends ClientOptions {
  cluster?: string;
  namespace?: string;
  owner?: string;
  olderThan?: number;
  live?: boolean;
}

function seconds(text: string): number {
  const [, count, unit] = /^(\d{1,6})([smhd])$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError('Give a number and a unit, such as 90m, 12h or 30d.');
  return (Number(count) * { s: SECOND, m: MINUTE, h: HOUR, d: DAY }[unit as 's']) / SECOND;
}

const patchTable = (items: PatchView[]): Lines =>
  table(
    ['ID', 'CLUSTER', 'REPAIR', 'TARGET', 'AGE', 'DRIFT', 'REVIEWED', 'EXPIRES', 'OWNER', 'PULL REQUEST'],
    items.map((each) => [
      ...[each.id, each.cluster, each.repair, targetOf(each), age(each.since), each.drift],
      each.reviewedAt && `${age(each.reviewedAt)} ago`,
      each.expiresAt && `${each.expiresAt.slice(0, 16)}Z`,
      each.owner,
      each.pullRequest && [each.pullRequest.state, each.pullRequest.url].join(' ').trim(),
    ]),
  );

async function list(options: ListOptions): Promise<void> {
  const { cluster, namespace, owner, olderThan: olderThanSeconds, live } = options;
  const items = await collect(
    clientOf(options).each<PatchView>('/v1/patches', { cluster, namespace, owner, olderThanSeconds, live }),
  );
  const none = cluster || namespace || owner || olderThanSeconds ? 'No patches match.' : 'No patches are in place.';
  show(options, { items }, () => (items.length > 0 ? patchTable(items) : none));
  for (const { id, problem } of items) if (problem && !options.json) warn(`${id}: ${problem}`);
}

async function retire(id: string, options: ClientOptions & { wait: boolean }): Promise<void> {
  const client = clientOf(options);
  await client.call('POST', `/v1/patches/${encodeURIComponent(id)}/retire`, {});
  const [after] = (await settled(() => lookUp(client, id), options)) as [IncidentView];
  const isLeft = after.inPlace.length + after.noLongerInPlace.length > 0;
  const why = after.recheckProblem ?? after.patchNote ?? 'fleetmend is still looking at it.';
  show(options, after, () => (isLeft ? `${id} in ${after.cluster} was not retired. ${why}` : stateLine(after)));
  if (options.wait && isLeft) process.exitCode = 1;
}

export function addPatchCommands(root: Command): void {
  const patch = root
    .command('patch')
    .description('see what fleetmend has in place, and retire what is no longer needed');
  remote(patch, 'list', 'list patches, oldest first')
    .option('--cluster <name>', 'only in this cluster, which is asked how they stand now')
    .option('--namespace <name>', 'only in this namespace')
    .option('--owner <text>', "only if their owner's description has this, such as a Helm release's name")
    .option('--older-than <age>', 'only older than this, such as 30d', seconds)
    .option('--live', 'ask every cluster how they stand now')
    .action(list);
  remote(patch, 'retire <id>', 'remove a grant now, if other bindings give all of its rights')
    .option('--no-wait', 'return once it is asked for, without waiting for the result')
    .action(retire);
}
