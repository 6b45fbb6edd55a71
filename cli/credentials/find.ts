import { readYamlFile } from '../../shared/adapters/files/yaml-file';
import { kubeClient } from '../../shared/adapters/kube/client';
import { fromKubeconfig } from '../../shared/adapters/kube/kubeconfig';
import { areNearNames } from '../../shared/engine/clues/near-names';
import { type Credential, matchesFilter } from '../../shared/engine/credentials/credential';
import { listCredentials } from '../../shared/engine/credentials/list';
import { withOwnKinds } from '../../shared/engine/graph/served';
import { collect, type KubeReader, unlessForbidden } from '../../shared/engine/kube';
import { FIELD_FORMS } from '../../shared/findings/names';
import { kindsFileSchema } from '../../shared/graph/own-kinds';
import { NotFound } from '../../shared/util/errors';
import { counted } from '../../shared/util/text';
import { SECOND } from '../../shared/util/time';
import { clientOf } from '../client';

const LARGEST_PAGE = 200;
const NOT_COUNTED =
  'The right to read every Secret in a cluster does not count as a use. Before you delete one, run "fleetmend credentials --unused" against its cluster.';

export interface CredentialsOptions {
  namespace?: string;
  /** In seconds. Those that have expired already are listed too. */
  expiresWithin?: number;
  unused?: boolean;
  stale?: boolean;
  /** For one cluster. `kinds` is the name of a file. */
  kubeconfig?: string;
  context?: string;
  kinds?: string;
  /** Ask the back end, and not a cluster. The options below are only for this. */
  fleet?: boolean;
  cluster?: string;
  team?: string;
  /** The most to list. By default every page is read. */
  limit?: number;
  /** The `next` of an earlier result. */
  after?: string;
  dataDir: string;
  onProgress?(text: string): void;
}

export interface CredentialsResult {
  items: (Credential & { cluster: string; team?: string })[];
  /** Set if `limit` has cut the list short. */
  next?: string;
  /** Whole sentences about what could not be read. */
  unread: string[];
  /** With `unused`: whole sentences about what that answer leaves out. */
  notes?: string[];
}

async function checkNamespace(kube: KubeReader, name: string): Promise<void> {
  if (await unlessForbidden<unknown>(kube.get({ kind: 'Namespace', name }), true)) return;
  const all = await unlessForbidden(collect(kube.listMetadata('Namespace')), []);
  const near = all.find((each) => areNearNames(each.name ?? '', name));
  throw new NotFound(`There is no namespace ${name}.${near ? ` Did you mean ${near.name}?` : ''}`);
}

const describeUnseen = (namespace: string | undefined): string =>
  `It does not see a Secret's name in a ConfigMap${namespace ? ', in another namespace' : ''}, or outside the cluster.`;

async function inCluster(options: CredentialsOptions): Promise<CredentialsResult> {
  const { namespace, expiresWithin, unused, stale, kinds, onProgress } = options;
  const ownKinds = kinds ? readYamlFile(kinds, 'kinds file', kindsFileSchema) : [];
  const context = fromKubeconfig({ file: options.kubeconfig, path: process.env.KUBECONFIG, context: options.context });
  const [kube, now] = [withOwnKinds(kubeClient(context.connection), ownKinds), Date.now()];
  if (namespace) await checkNamespace(kube, namespace);
  const { items, unread, unreadKinds, notCounted } = await listCredentials(kube, {
    now,
    home: context.namespace ?? 'default',
    namespaces: namespace ? [namespace] : undefined,
    onProgress: (kind, objects) => onProgress?.(`Reading each ${kind}, with ${counted(objects, 'object')} so far`),
  });
  if (items.length === 0 && unreadKinds.includes('Secret'))
    throw new Error(
      `No Secret could be read${namespace ? ` in ${namespace}.` : '. Try --namespace.'} This needs the right to list Secrets.`,
    );
  const filter = { stale, expiresBy: expiresWithin === undefined ? undefined : now + expiresWithin * SECOND };
  const matching = items.filter((each) => matchesFilter(each, filter));
  const unsure = matching.filter(({ usage }) => usage === 'unsure').length;
  const leftOut = `It left out ${counted(unsure, 'credential')} that nothing names, but that may be needed. Without --unused, they are listed as "unsure", with the reason.`;
  return {
    items: matching
      .filter((each) => matchesFilter(each, { unused }))
      .map((each) => ({ cluster: context.name, ...each })),
    unread,
    notes: unused ? [...(unsure > 0 ? [leftOut] : []), ...notCounted, describeUnseen(namespace)] : undefined,
  };
}

async function inFleet(options: CredentialsOptions): Promise<CredentialsResult> {
  const { namespace, cluster, team, unused, stale, limit = Infinity, onProgress } = options;
  const client = clientOf(options);
  const query = { namespace, cluster, team, unused, stale, expiresWithinSeconds: options.expiresWithin };
  const result: CredentialsResult = {
    items: [],
    next: options.after,
    unread: [],
    notes: unused ? [NOT_COUNTED] : undefined,
  };
  do {
    const paging = { after: result.next, limit: Math.min(LARGEST_PAGE, limit - result.items.length) };
    const page = await client.get<CredentialsResult & { warnings?: string[] }>('/v1/credentials', {
      ...query,
      ...paging,
    });
    if (page.warnings?.[0]) throw new NotFound(page.warnings[0]);
    result.items.push(...page.items);
    Object.assign(result, { next: page.next, unread: [...new Set([...result.unread, ...page.unread])] });
    onProgress?.(`${counted(result.items.length, 'credential')} so far`);
  } while (result.next && result.items.length < limit);
  return result;
}

/** What `fleetmend credentials --json` prints. It prints nothing itself, and throws if there is no answer. */
export async function findCredentials(options: CredentialsOptions): Promise<CredentialsResult> {
  const { fleet, namespace } = options;
  const given = (...names: (keyof CredentialsOptions)[]): string | undefined =>
    names.find((name) => options[name] !== undefined);
  const misplaced = fleet ? given('kubeconfig', 'context') : given('cluster', 'team', 'limit', 'after');
  if (misplaced)
    throw new Error(
      fleet
        ? `--fleet asks the back end, so it takes no --${misplaced}. Use --cluster.`
        : `--${misplaced} needs --fleet.`,
    );
  if (namespace !== undefined && !FIELD_FORMS.namespace.test(namespace))
    throw new Error(`"${namespace}" is not the name of a namespace.`);
  return fleet ? inFleet(options) : inCluster(options);
}
