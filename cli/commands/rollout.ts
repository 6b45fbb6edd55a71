import type { Command } from 'commander';
import type { RolloutView } from '../../functions/routes/rollouts';
import { isUnderWay } from '../../shared/domain/rollouts/rollouts';
import { counted, some } from '../../shared/util/text';
import { type Client, type ClientOptions, clientOf, remote } from '../client';
import { demandNext } from '../look-up';
import { age, type Lines, paragraphs, show, showList, table } from '../output';
import { rolloutLines, statusTally } from '../status-words';
import { giveUpWaiting, until } from '../waiting';
import { reasonOption } from './options';

const pathOf = (id: string): string => `/v1/rollouts/${encodeURIComponent(id)}`;

async function read(client: Client, id: string): Promise<RolloutView> {
  const rollout = await client.get<RolloutView>(pathOf(id));
  demandNext(client, [rollout]);
  return rollout;
}

function rolloutNote(rollout: RolloutView): Lines {
  const { id, verb, by, at, waves = [], partial, leftOut } = rollout;
  const rows = waves.map(({ name, clusters, next }) => [name, statusTally(next), some(clusters)]);
  return paragraphs([
    [`${id}  ${verb} by ${by}, ${age(at)} ago`, rolloutLines(rollout)],
    rows.length > 0 && table(['WAVE', 'STATUS', 'CLUSTERS'], rows),
    partial.length > 0 &&
      `It is one of several approvals for ${counted(partial.length, 'incident')}, and does not start them: ${some(partial)}.`,
    leftOut.length > 0 && `Left out after an earlier rejection: ${some(leftOut)}.`,
    isUnderWay(rollout) && rollout.mayStop && `To let it reach no more clusters: fleetmend rollout stop ${id}`,
  ]);
}

async function list(options: ClientOptions & { active?: boolean; fingerprint?: string }): Promise<void> {
  const { active, fingerprint } = options;
  const items = await clientOf(options).list<RolloutView>('/v1/rollouts', { active, fingerprint });
  items.sort((a, b) => b.at.localeCompare(a.at));
  showList(options, items, `No rollouts${active ? ' are under way' : ''}.`, (each) => ({
    ID: each.id,
    VERB: each.verb,
    BY: each.by,
    AGE: age(each.at),
    CLUSTERS: each.incidents.length,
    // The list does not know what came of it, so "done" would promise too much.
    PHASE: each.phase === 'done' ? 'ended' : each.phase,
    'SOAK ENDS': each.soakEndsAt,
  }));
}

export function addRolloutCommands(root: Command): void {
  const rollout = root.command('rollout').description('follow or stop a decision on a group');
  remote(rollout, 'list', 'list rollouts of the last 30 days, newest first')
    .option('--active', 'only those that are under way')
    .option('--fingerprint <fingerprint>', 'only those of this fault')
    .action(list);
  remote(rollout, 'show <id>', 'show how far each wave has got').action(async (id: string, options: ClientOptions) =>
    show(options, await read(clientOf(options), id), rolloutNote),
  );
  remote(rollout, 'stop <id>', 'let it reach no more clusters; repairs that have begun go on')
    .addOption(reasonOption())
    .action(async (id: string, options: ClientOptions & { reason?: string }) => {
      const client = clientOf(options);
      await client.post(`${pathOf(id)}/stop`, { reason: options.reason });
      const stopped = await until(
        () => read(client, id),
        (each) => !isUnderWay(each),
      );
      show(options, stopped, rolloutNote);
      if (isUnderWay(stopped)) giveUpWaiting(`fleetmend rollout show ${id}`);
    });
}
