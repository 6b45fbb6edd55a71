import type { V1Container } from '@kubernetes/client-node';
import { distinct } from '../../util/text';
import { collect, type KubeReader, type Live, unlessForbidden } from '../kube';
import { containersOf, type Reading } from './readings';
import type { Pod, WorkloadPods } from './workloads';

/** A server that checks passwords. */
export interface Server {
  product: string;
  port: number;
  /** The names of its program. */
  programs: RegExp;
  /** Set if it reads the password only when it makes its data. A restart then changes nothing. */
  keepsPassword?: true;
}

const MAX_CONFIG_MAPS = 5;

const SERVERS: Server[] = [
  {
    product: 'PostgreSQL',
    port: 5432,
    programs: /^(?:postgres|postgresql|postmaster|postgis|pg_ctl)$/,
    keepsPassword: true,
  },
  { product: 'MySQL', port: 3306, programs: /^(?:mysqld?|mariadbd?|percona)$/, keepsPassword: true },
  { product: 'MongoDB', port: 27017, programs: /^mongo(?:d|db)?$/, keepsPassword: true },
  { product: 'SQL Server', port: 1433, programs: /^sqlservr$/, keepsPassword: true },
  { product: 'RabbitMQ', port: 5672, programs: /^rabbitmq(?:-server)?$/, keepsPassword: true },
  { product: 'Redis', port: 6379, programs: /^(?:redis|valkey|keydb)(?:-server)?$/ },
];

/** A server's image holds its client too. With a command of its own, a container is judged by that. */
function programsOf({ image = '', command, args = [] }: V1Container): string[] {
  const hasOwnCommand = command || (args[0] && !args[0].startsWith('-'));
  if (!hasOwnCommand) return [image.replace(/^.*\/|[:@][^/]*$/g, '')];
  // Only a word that begins a command counts, because "postgres" is also the usual name of a user and a database.
  const lines = [...(command ?? []), ...args].join('\n').replace(/(?:^|\n)(?:-\w+|exec)\n/g, '\n');
  const starts = /\bsh\b|bash/.test(command?.[0] ?? '') ? lines.split(/[\n;&|]+/) : lines.split('\n', 1);
  return starts
    .map(
      (each) =>
        each
          .trim()
          .replace(/^exec\s+/, '')
          .split(/\s/)[0]
          ?.replace(/^.*\//, '') ?? '',
    )
    .filter((program) => !/^(?:mysql|mariadb|mongo)$/.test(program));
}

/** The server that a container runs, judged by its ports and its program. */
export const serverIn = (container: V1Container | undefined): Server | undefined =>
  container &&
  SERVERS.find(
    ({ port, programs }) =>
      container.ports?.some(({ containerPort }) => containerPort === port) ||
      programsOf(container).some((program) => programs.test(program)),
  );

export const containerNamed = (pod: Pod, name: string | undefined): V1Container | undefined =>
  containersOf(pod).find((each) => each.name === name);

/**
 * PostgreSQL takes only the first line of the password that it is set up with, so it cannot rely on a line ending.
 * Any other variable may go to a client or into SQL as it is. So does every password in Bitnami's image.
 */
export function dropsLineEnding(pod: Pod, { container: name, variable }: Reading): boolean {
  const container = containerNamed(pod, name);
  if (serverIn(container)?.product !== 'PostgreSQL') return false;
  return variable === undefined || (variable === 'POSTGRES_PASSWORD' && !container?.image?.includes('bitnami'));
}

/** The values of the ConfigMaps that a pod takes its variables from. Most charts put a server's address there. */
async function settingsOf(kube: KubeReader, pod: Pod): Promise<string[]> {
  const names = containersOf(pod).flatMap(({ envFrom = [] }) =>
    envFrom.flatMap((each) => each.configMapRef?.name ?? []),
  );
  const { namespace } = pod.metadata;
  // The repairer may list ConfigMaps, and may not get them.
  const named = (name: string): Promise<Live<'ConfigMap'>[]> =>
    unlessForbidden(kube.list('ConfigMap', { namespace, fieldSelector: `metadata.name=${name}` }), []);
  const lists = await Promise.all(distinct(names).slice(0, MAX_CONFIG_MAPS).map(named));
  return lists.flat().flatMap(({ data = {} }) => Object.values(data));
}

/** Gives a test of whether a pod is behind a Service that the client's command or variables name. */
export async function calledBy(kube: KubeReader, client: Pod): Promise<(pod: Pod) => boolean> {
  const texts = containersOf(client).flatMap(({ command = [], args = [], env = [] }) => [
    ...command,
    ...args,
    ...env.map(({ value = '' }) => value),
  ]);
  texts.push(...(await settingsOf(kube, client)));
  const words = new Set(texts.flatMap((text) => text.split(/[^a-z\d-]+/)));
  const named = collect(kube.stream('Service', { namespace: client.metadata.namespace }), ({ metadata }) =>
    words.has(metadata.name),
  );
  const selectors = (await unlessForbidden(named, [])).map(({ spec }) => Object.entries(spec?.selector ?? {}));
  return ({ metadata: { labels = {} } }) =>
    selectors.some((selector) => selector.length > 0 && selector.every(([label, value]) => labels[label] === value));
}

/** A port for metrics or probes does not make a server. */
export const seemsToServe = ({ kind, pods }: Pick<WorkloadPods, 'kind' | 'pods'>): boolean =>
  kind === 'StatefulSet' ||
  pods.flatMap(containersOf).some(({ ports = [] }) => ports.some(({ name = '' }) => !/metric|health|probe/.test(name)));
