import type { Command } from 'commander';
import type { PatchView } from '../../shared/domain/patches/inventory';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { type ClientOptions, clientOf, remote } from '../client';
import { targetOf } from '../incident-note';
import { lookUp } from '../look-up';
import { age, show, showList, warn } from '../output';
import { stateLine } from '../status-words';
import { settled } from '../waiting';
import { duration } from './options';

interface ListOptions extends ClientOptions {
  cluster?: string;
  namespace?: string;
  owner?: string;
  olderThan?: number;
  live?: boolean;
}

async function list(options: ListOptions): Promise<void> {
  const { cluster, namespace, owner, olderThan: olderThanSeconds, live } = options;
  const query = { cluster, namespace, owner, olderThanSeconds, live };
  const items = await clientOf(options).list<PatchView>('/v1/patches', query);
  const none = cluster || namespace || owner || olderThanSeconds ? 'No patches match.' : 'No patches are in place.';
  showList(options, items, none, (each) => ({
    ID: each.id,
    CLUSTER: each.cluster,
    REPAIR: each.repair,
    TARGET: targetOf(each),
    AGE: age(each.since),
    DRIFT: each.drift,
    REVIEWED: each.reviewedAt && `${age(each.reviewedAt)} ago`,
    EXPIRES: each.expiresAt && `${each.expiresAt.slice(0, 16)}Z`,
    OWNER: each.owner,
    'PULL REQUEST': each.pullRequest && [each.pullRequest.state, each.pullRequest.url].join(' ').trim(),
  }));
  for (const { id, problem } of items) if (problem && !options.json) warn(`${id}: ${problem}`);
}

async function retire(id: string, options: ClientOptions & { wait: boolean }): Promise<void> {
  const client = clientOf(options);
  await client.post(`/v1/patches/${encodeURIComponent(id)}/retire`);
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
    .option('--older-than <age>', 'only older than this, such as 30d', duration)
    .option('--live', 'ask every cluster how they stand now')
    .action(list);
  remote(patch, 'retire <id>', 'remove a patch now, if its lasting fix has made it needless')
    .option('--no-wait', 'return once it is asked for, without waiting for the result')
    .action(retire);
}
