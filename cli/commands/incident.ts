import type { Command } from 'commander';
import type { GroupView } from '../../functions/routes/groups';
import { VERBS, type Verb } from '../../shared/domain/incident/refusals';
import type { IncidentView } from '../../shared/domain/queries/view';
import { STATES } from '../../shared/domain/timeline/timeline';
import { describeRef } from '../../shared/engine/kube';
import { some } from '../../shared/util/text';
import { type ClientOptions, clientOf, remote } from '../client';
import { decide, isFingerprint, lookUp, recheck } from '../decide';
import { incidentNote } from '../incident-note';
import { age, type Lines, paragraphs, print, type Row, show, showList, table, tally } from '../output';
import { openPullRequest } from '../pull-request';
import { addFixCommand } from './incident-fix';
import { addSnoozeCommand } from './incident-snooze';
import { labelOption, reasonOption, repeated } from './options';

interface ListOptions extends ClientOptions {
  cluster?: string;
  namespace?: string;
  repair?: string;
  state?: string;
  group?: boolean;
  all?: boolean;
}

export const targetOf = ({ target, scope }: Pick<IncidentView, 'target' | 'scope'>): string =>
  `${describeRef(target)}${scope && scope !== target.namespace ? ` in ${scope}` : ''}`;

const incidentRow = (each: IncidentView): Row => ({
  ID: each.id,
  CLUSTER: each.cluster,
  REPAIR: each.repair,
  STATE: each.state,
  TARGET: targetOf(each),
  COUNT: each.count,
  AGE: age(each.firstSeen),
  CODE: each.code,
});

function noIncidents({ cluster, namespace, repair, state }: ListOptions): string {
  const filters = Object.entries({ cluster, namespace, repair, state }).flatMap(([name, value]) =>
    value ? `--${name} ${value}` : [],
  );
  if (filters.length === 0) return 'No incidents.';
  return `No incidents match ${filters.join(' ')}.${namespace ? " The namespace's name has not been checked." : ''}`;
}

function grouped(
  items: IncidentView[],
  keyOf: (incident: IncidentView) => string,
): [IncidentView, ...IncidentView[]][] {
  const groups = new Map<string, [IncidentView, ...IncidentView[]]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

type GroupRow = Pick<GroupView, 'fingerprint' | 'repair' | 'target' | 'scope' | 'clusters' | 'states'>;

const groupRowsOf = (items: IncidentView[]): GroupRow[] =>
  grouped(items, ({ fingerprint }) => fingerprint).map((group) => ({
    ...group[0],
    clusters: group.length,
    states: Object.fromEntries(grouped(group, ({ state }) => state).map((same) => [same[0].state, same.length])),
  }));

const groupTable = (groups: GroupRow[]): Lines =>
  table(
    ['FINGERPRINT', 'REPAIR', 'TARGET', 'CLUSTERS', 'STATES'],
    groups.map((group) => [group.fingerprint, group.repair, targetOf(group), group.clusters, tally(group.states)]),
  );

async function list(options: ListOptions): Promise<void> {
  const { cluster, namespace, repair, state, all: ignored, group, json } = options;
  const client = clientOf(options);
  // The back end counts groups for the whole fleet.
  if (group && !json && !cluster && !namespace) {
    const groups = await client.list<GroupView>('/v1/groups', { repair, state, ignored, limit: 200 });
    groups.sort((a, b) => b.newestAt.localeCompare(a.newestAt));
    return print(groups.length > 0 ? groupTable(groups) : noIncidents(options));
  }
  const items = await client.list<IncidentView>('/v1/incidents', { cluster, namespace, repair, state, ignored });
  items.sort((a, b) => b.firstSeen.localeCompare(a.firstSeen));
  if (group && items.length > 0) show(options, { items }, () => groupTable(groupRowsOf(items)));
  else showList(options, items, noIncidents(options), incidentRow);
}

/** One note for each distinct plan, then where each applies. */
function groupNote(group: IncidentView[]): Lines {
  const plans = grouped(group, ({ plan }) => plan?.hash ?? '');
  const asking = new Set(
    group.flatMap(({ state, plan, rollout, actions }) =>
      state === 'awaiting-approval' && plan && !rollout && actions.includes('approve') ? `--plan ${plan.hash}` : [],
    ),
  );
  return paragraphs([
    ...plans.map((same) =>
      incidentNote({ ...same[0], cluster: some(same.map(({ cluster }) => cluster)), actions: [] }),
    ),
    table(
      ['ID', 'CLUSTER', 'STATE', 'PLAN'],
      group.map(({ id, cluster, state, plan }) => [id, cluster, state, plan?.hash]),
    ),
    ...[...new Set(group.flatMap(({ rollout }) => rollout ?? []))].map(
      (id) => `Some wait for their wave: fleetmend rollout show ${id}`,
    ),
    asking.size > 0 &&
      `To approve them all: fleetmend incident approve ${group[0]?.fingerprint} ${[...asking].join(' ')}`,
  ]);
}

export function addIncidentCommands(root: Command): void {
  const incident = root
    .command('incident')
    .description('see what is broken, and approve, reject, cancel or undo repairs');
  remote(incident, 'list', 'list incidents, newest first')
    .option('--cluster <name>', 'only in this cluster')
    .option('--namespace <name>', 'only in this namespace')
    .option('--repair <name>', 'only of this repair')
    .option('--state <states>', `only in these, with commas: ${STATES.join(', ')}`)
    .option('--group', 'one row for each fault, however many clusters have it')
    .option('--all', 'also those that policy ignores')
    .action(list);

  remote(incident, 'show <id>', 'show an incident, or with a fingerprint, the same fault in every cluster').action(
    async (id: string, options: ClientOptions) => {
      const items = await lookUp(clientOf(options), id);
      if (isFingerprint(id)) show(options, { items }, () => groupNote(items));
      else show(options, items[0] as IncidentView, incidentNote);
    },
  );

  addFixCommand(incident);
  addSnoozeCommand(incident);

  const rechecks = 'look in its cluster now, as after a fix by hand; with a fingerprint, in every cluster';
  remote(incident, 'recheck <id>', rechecks)
    .option('--no-wait', 'return once it is asked for, without waiting for the result')
    .action(recheck);

  remote(incident, 'pull-request <id>', 'open the lasting fix as a pull request; with a fingerprint, for every cluster')
    .option('--no-wait', 'return once it is asked for, without waiting for the forge')
    .action(openPullRequest);

  const descriptions: Record<Verb, string> = {
    approve: 'approve a plan; with a fingerprint, in every cluster that asks, wave by wave',
    reject: 'say no to a plan and each right in it; with a fingerprint, in every cluster',
    undo: 'take back a repair; with a fingerprint, in every cluster',
    cancel: 'stop a run, and take back what it has written; with a fingerprint, in every cluster',
  };
  for (const verb of VERBS) {
    const command = remote(incident, `${verb} <id>`, descriptions[verb]);
    if (verb === 'approve')
      command
        .option('--force', 'for a group: heed no earlier wave that is not part of this approval')
        .option(
          '--without <right>',
          'leave a right out, such as "delete secrets", or "secrets" for every verb (may be repeated)',
          repeated,
        );
    command
      .option('--plan <hash>', 'only if this is still the plan (may be repeated for a group)', repeated)
      .option('--cluster <name>', 'for a group: only in this cluster; * matches anything (may be repeated)', repeated)
      .addOption(labelOption('for a group: only in clusters with this label'))
      .addOption(reasonOption())
      .option('--no-wait', 'return once the decision is recorded, without waiting for its result')
      .action((id: string, options) => decide(verb, id, options));
  }
}
