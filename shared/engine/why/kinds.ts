import { groupOf, isBuiltInGroup, TABLE } from '../../graph/table';
import type { ServedKind } from '../kube';
import type { ApiResource, Cluster } from './cluster';
import { didYouMean, nearest } from './nearest';

// Reads the name of a kind as kubectl does.

const SHORT_NAMES: Partial<Record<string, string>> = {
  Deployment: 'deploy',
  StatefulSet: 'sts',
  DaemonSet: 'ds',
  CronJob: 'cj',
  ReplicaSet: 'rs',
  ReplicationController: 'rc',
  Pod: 'po',
  Ingress: 'ing',
  Service: 'svc',
  ServiceAccount: 'sa',
};

/** Every cluster serves these, so they cost no request. */
const BUILT_IN = [...TABLE.values()]
  .filter(({ group }) => isBuiltInGroup(group))
  .map(
    ({ kind, group, resource = '', clusterScoped }): ApiResource => ({
      kind,
      apiVersion: group ? `${group}/v1` : 'v1',
      resource,
      isNamespaced: !clusterScoped,
      shortNames: [SHORT_NAMES[kind] ?? []].flat(),
      subresources: [],
    }),
  );

const namesOf = ({ kind, resource, shortNames }: ApiResource): string[] => [
  kind.toLowerCase(),
  resource,
  ...shortNames,
];

/** Takes apart `deployments`, `deployments.apps` and `deployments.v1.apps`. */
function partsOf(word: string): { name: string; group?: string } {
  const [name = '', ...rest] = word.toLowerCase().split('.');
  const group = (/^v\d\w*$/.test(rest[0] ?? '') ? rest.slice(1) : rest).join('.');
  return { name, group: group || undefined };
}

function matching(resources: ApiResource[], word: string): ApiResource[] {
  const { name, group } = partsOf(word);
  return resources.filter((each) => namesOf(each).includes(name) && (!group || groupOf(each.apiVersion) === group));
}

/** The resources that a word can mean, by the cluster's own discovery. It throws if there are none. */
export async function resourcesNamed(cluster: Cluster, word: string): Promise<ApiResource[]> {
  const { name, group } = partsOf(word);
  const rows = [...TABLE.values()].filter(({ kind, resource }) => [kind.toLowerCase(), resource].includes(name));
  const likelyGroups = group ? [group] : rows.map((row) => row.group);
  const likely = likelyGroups.length > 0 ? matching(await cluster.resources(likelyGroups), word) : [];
  if (likely.length > 0) return likely;

  const all = await cluster.resources();
  const found = matching(all, word);
  if (found.length > 0) return found;
  const [inOtherGroup] = matching(all, name);
  const meant = inOtherGroup
    ? [name, groupOf(inOtherGroup.apiVersion)].filter(Boolean).join('.')
    : nearest(name, [...BUILT_IN, ...all].flatMap(namesOf));
  throw new Error(`This cluster has no kind called ${word}.${didYouMean(meant)}`);
}

/** Several API groups can have a kind of one name, as the Gateway API and Istio do. */
export async function kindsNamed(cluster: Cluster, word: string): Promise<ServedKind[]> {
  const builtIn = matching(BUILT_IN, word);
  return builtIn.length > 0 ? builtIn : resourcesNamed(cluster, word);
}
