import type { Command } from 'commander';
import type { GroupView } from '../../functions/routes/groups';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { STATES } from '../../shared/domain/timeline/timeline';
import { cut } from '../../shared/util/text';
import { type Client, type ClientOptions, clientOf, remote } from '../client';
import { demandNext } from '../look-up';
import { age, type Lines, labelsText, print, printJson, show, table, warn } from '../output';
import { statusTally } from '../status-words';
import { labelOption } from './options';

/** In a terminal a row is cut to fit, but never so short that it loses the workload. */
const SHORTEST_ROW = 130;

interface ListOptions extends ClientOptions {
  cluster?: string;
  label?: Record<string, string>;
  namespace?: string;
  name?: string;
  team?: string;
  repair?: string;
  code?: string;
  state?: string;
  search?: string;
  group?: boolean;
  all?: boolean;
}

/** The filters, by the names of their flags. */
function filtersOf(options: ListOptions): Record<string, string | undefined> {
  const { cluster, label, namespace, name, team, repair, code, state, search } = options;
  return { cluster, label: label && labelsText(label), namespace, name, team, repair, code, state, search };
}

function noIncidents(options: ListOptions): string {
  const flags = Object.entries(filtersOf(options)).flatMap(([flag, value]) => (value ? `--${flag} ${value}` : []));
  if (flags.length === 0) return 'No incidents.';
  const caveat = options.namespace ? " The namespace's name has not been checked." : '';
  return `No incidents match ${flags.join(' ')}.${caveat}`;
}

async function listOf<T extends IncidentView | GroupView>(
  client: Client,
  path: string,
  options: ListOptions,
): Promise<T[]> {
  const { search: q, ...filters } = filtersOf(options);
  const items = await client.list<T>(path, { ...filters, q, ignored: options.all, limit: 200 }, warn);
  demandNext(client, items);
  const timeOf = (item: IncidentView | GroupView): string => ('newestAt' in item ? item.newestAt : item.firstSeen);
  return items.sort((a, b) => timeOf(b).localeCompare(timeOf(a)));
}

const faultOf = ({ headline: { title, cause } }: IncidentView | GroupView): string => `${title}. ${cause}`;

const incidentTable = (items: IncidentView[]): string[] =>
  table(
    ['ID', 'CLUSTER', 'STATUS', 'AGE', 'CODE', 'FAULT'],
    items.map((each) => [each.id, each.cluster, each.next.label, age(each.firstSeen), each.code, faultOf(each)]),
  );

const groupTable = (groups: GroupView[]): string[] =>
  table(
    ['FINGERPRINT', 'CLUSTERS', 'STATUS', 'FAULT'],
    groups.map((each) => [each.fingerprint, each.clusters, statusTally(each.next), faultOf(each)]),
  );

function fitted(rows: string[]): Lines {
  const { isTTY, columns } = process.stdout;
  return isTTY ? rows.map((row) => cut(row, Math.max(columns, SHORTEST_ROW))) : rows;
}

async function list(options: ListOptions): Promise<void> {
  const client = clientOf(options);
  const incidents = (): Promise<IncidentView[]> => listOf(client, '/v1/incidents', options);
  if (!options.group) {
    const items = await incidents();
    return show(options, { items }, () => (items.length > 0 ? fitted(incidentTable(items)) : noIncidents(options)));
  }
  const groups = await listOf<GroupView>(client, '/v1/groups', options);
  if (options.json) printJson({ groups, items: await incidents() });
  else print(groups.length > 0 ? fitted(groupTable(groups)) : noIncidents(options));
}

export function addListCommand(incident: Command): void {
  remote(incident, 'list', 'list incidents, newest first')
    .option('--cluster <name>', 'only in this cluster; * matches anything')
    .addOption(labelOption('only in clusters with this label'))
    .option('-n, --namespace <name>', 'only in this namespace; * matches anything')
    .option('--name <name>', 'only about this object, or affecting this workload; * matches anything')
    .option('--team <name>', 'only those that this team sees')
    .option('--repair <name>', 'only of this repair')
    .option('--code <code>', 'only with this reason code')
    .option('--state <states>', `only in these, with commas: ${STATES.join(', ')}`)
    .option('--search <words>', 'only those whose row has all of these words')
    .option('--group', 'one row for each fault, however many clusters have it')
    .option('--all', 'also those that policy ignores')
    .action(list);
}
