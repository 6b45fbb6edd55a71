import { type Command, Option } from 'commander';
import type { RolloutView } from '../../functions/routes/rollouts';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { isUnderWay } from '../../shared/domain/rollouts/rollouts';
import { type Client, type ClientOptions, clientOf, remote } from '../client';
import { Failure } from '../failure';
import { type GroupChoice, narrowed } from '../group-choice';
import { isFingerprint, lookUp } from '../look-up';
import { show } from '../output';
import { giveUpWaiting, until } from '../waiting';
import { labelOption, reasonOption, repeated } from './options';

interface SnoozeOptions extends ClientOptions, GroupChoice {
  for?: string;
  clear?: true;
  reason?: string;
}

const termsOf = (options: SnoozeOptions): object => ({
  for: options.for,
  clear: options.clear,
  reason: options.reason,
});

const snoozeLine = ({ id, cluster, state, snoozedUntil }: IncidentView): string =>
  snoozedUntil
    ? `${id} in ${cluster} is snoozed until ${snoozedUntil}.`
    : `${id} in ${cluster} is ${state}, and is not snoozed.`;

async function snoozeGroup(client: Client, fingerprint: string, options: SnoozeOptions): Promise<void> {
  const group = await narrowed(client, await lookUp(client, fingerprint), options);
  const incidents = group.filter(({ maySnooze, mayDecide }) => mayDecide && maySnooze).map(({ id }) => id);
  if (incidents.length === 0)
    throw new Failure(
      group.some(({ mayDecide }) => mayDecide) ? 'conflict' : 'not-allowed',
      `No incident in that group can take "snooze" from you. "fleetmend incident show ${fingerprint}" gives their states.`,
    );
  const { id } = await client.post<RolloutView>(`/v1/groups/${fingerprint}/snooze`, { ...termsOf(options), incidents });
  const rollout = await until(
    () => client.get<RolloutView>(`/v1/rollouts/${id}`),
    (each) => !isUnderWay(each),
  );
  // Those that were left out are listed too, so that nobody takes them for snoozed.
  const items = (await lookUp(client, fingerprint)).filter(
    ({ maySnooze, state }) => maySnooze || state === 'repairing',
  );
  show(options, { ...rollout, items }, () => [
    items.map(snoozeLine),
    !options.clear && 'A cluster that gets this fault later is not snoozed.',
  ]);
  const isAsAsked = (each: IncidentView): boolean =>
    !each.maySnooze || Boolean(each.snoozedUntil) !== Boolean(options.clear);
  if (isUnderWay(rollout)) giveUpWaiting(`fleetmend rollout show ${id}`);
  else if (!items.filter((each) => incidents.includes(each.id)).every(isAsAsked)) process.exitCode = 1;
}

async function snooze(id: string, options: SnoozeOptions): Promise<void> {
  if (!options.for && !options.clear)
    throw new Failure('usage', 'Say how long with --for, such as --for 7d, or end it with --clear.');
  const client = clientOf(options);
  if (isFingerprint(id)) return snoozeGroup(client, id, options);
  if (options.cluster || options.label)
    throw new Failure('usage', `--cluster and --label are for a group. Give its fingerprint, ${id.slice(0, 12)}.`);
  const path = `/v1/incidents/${encodeURIComponent(id)}/snooze`;
  show(options, await client.post<IncidentView>(path, termsOf(options)), snoozeLine);
}

export function addSnoozeCommand(incident: Command): void {
  remote(
    incident,
    'snooze <id>',
    'stop its messages and pages for a while; with a fingerprint, in every cluster that has it now',
  )
    .option('--for <length>', 'how long, such as 4h or 7d; at most 30d')
    .addOption(new Option('--clear', 'end the snooze now').conflicts('for'))
    .option('--cluster <name>', 'for a group: only in this cluster; * matches anything (may be repeated)', repeated)
    .addOption(labelOption('for a group: only in clusters with this label'))
    .addOption(reasonOption())
    .action(snooze);
}
