import type { V1APIGroupList, V1APIResourceList } from '@kubernetes/client-node';
import {
  API_VERSIONS,
  collect,
  type Kind,
  type KindRef,
  type Kube,
  type ListOptions,
  type Live,
  type Metadata,
  type Ref,
  type Right,
  resourceOf,
  WRITE_TIMEOUT_MS,
  type WriteOptions,
} from '../../engine/kube';
import { noteSource } from '../../engine/kube/held-list';
import { ItemsTooLarge } from '../../engine/kube/items-too-large';
import { MAX_HELD_LIST_SIZE } from '../../engine/kube/read-limits';
import { groupsOfAccountsIn } from '../../findings/names';
import { inMiB } from '../../util/sizes';
import { KubeError } from './errors';
import { AS_METADATA_LIST, absent, apiPath, type Call, type Connection, call, groupPath } from './http';
import { readList } from './list';

const pathTo = ({ kind, namespace, name }: Omit<Ref, 'name'> & { name?: string }, subresource?: string): string =>
  apiPath(API_VERSIONS[kind], resourceOf(kind), namespace, name, subresource);

const writeQuery = ({ dryRun, fieldManager = 'fleetmend' }: WriteOptions = {}): Record<string, string | undefined> => ({
  fieldManager,
  dryRun: dryRun ? 'All' : undefined,
});

function reviewSpec(
  { nonResourceURL: path, verb, apiGroup: group, resource, subresource, name, namespace }: Right,
  account?: string,
): object {
  const what = path
    ? { nonResourceAttributes: { path, verb } }
    : { resourceAttributes: { verb, group, resource, subresource, name, namespace } };
  if (!account) return what;
  const groups = groupsOfAccountsIn(account.split('/')[0]);
  return { ...what, user: `system:serviceaccount:${account.replace('/', ':')}`, groups };
}

const listTooLarge = (kind: string, namespace: string | undefined): KubeError =>
  new KubeError(
    413,
    `The ${kind} objects in ${namespace ?? 'the whole cluster'} take more than ${inMiB(MAX_HELD_LIST_SIZE)}, which is the limit for one list.`,
  );

export function kubeClient(connection: Connection): Kube {
  const write = <T>(request: Call): Promise<T> => call(connection, { ...request, timeoutMs: WRITE_TIMEOUT_MS });

  /** Nothing if the cluster does not serve the kind. */
  async function pathToAny(of: KindRef, namespace?: string, name?: string): Promise<string | undefined> {
    const { kind, apiVersion, resource: known } = typeof of === 'string' ? { kind: of } : of;
    if (!apiVersion) return pathTo({ kind: kind as Kind, namespace, name });
    if (known) return apiPath(apiVersion, known, namespace, name);
    const served = await call<V1APIResourceList>(connection, { path: groupPath(apiVersion) }).catch(absent);
    const resource = served?.resources.find((each) => each.kind === kind && !each.name.includes('/'));
    return resource && apiPath(apiVersion, resource.name, resource.namespaced ? namespace : undefined, name);
  }

  /** Items that are too large to read are passed over, and named in an error once all the others have been given. */
  async function* items<T extends object>(
    of: KindRef,
    { namespace, fieldSelector, labelSelector, fromCache }: ListOptions = {},
    isMetadataOnly = false,
  ): AsyncGenerator<T> {
    const path = await pathToAny(of, namespace);
    if (!path) return;
    const kind = typeof of === 'string' ? of : of.kind;
    const source = { cluster: connection, tooLarge: () => listTooLarge(kind, namespace) };
    const accept = isMetadataOnly ? AS_METADATA_LIST : undefined;
    const passedOver: ItemsTooLarge['items'] = [];
    for await (const part of readList<T & { metadata: T }>(connection, {
      path,
      accept,
      query: { fieldSelector, labelSelector, resourceVersion: fromCache ? '0' : undefined },
    })) {
      if ('tooLarge' in part) passedOver.push({ namespace: part.tooLarge?.namespace, name: part.tooLarge?.name });
      for (const object of 'items' in part ? part.items : []) {
        const item = isMetadataOnly ? object.metadata : object;
        noteSource(item, source);
        yield item;
      }
    }
    if (passedOver.length > 0) throw new ItemsTooLarge(kind, passedOver);
  }

  async function review<T>(apiVersion: string, kind: string, spec: object): Promise<T> {
    const path = apiPath(apiVersion, `${kind.toLowerCase()}s`);
    const body = { apiVersion, kind, spec };
    return (await call<{ status: T }>(connection, { method: 'POST', path, body, isRepeatable: true })).status;
  }

  return {
    async get<K extends string>(ref: Ref<K>) {
      const path = await pathToAny(ref, ref.namespace, ref.name);
      return path ? call<Live<K>>(connection, { path }).catch(absent) : undefined;
    },

    async servedKinds(wanted) {
      const { groups } = await call<V1APIGroupList>(connection, { path: '/apis' });
      const versions = groups.filter(({ name }) => wanted.includes(name)).flatMap(({ versions }) => versions);
      const kinds = versions.map(async ({ groupVersion: apiVersion }) => {
        const served = await call<V1APIResourceList>(connection, { path: groupPath(apiVersion) }).catch(absent);
        return (served?.resources ?? [])
          .filter(({ name }) => !name.includes('/'))
          .map(({ kind, name, namespaced }) => ({ kind, apiVersion, resource: name, isNamespaced: namespaced }));
      });
      return (await Promise.all(kinds)).flat();
    },

    list: (kind, options) => collect(items(kind, options)),

    stream: (kind, options) => items(kind, options),

    listMetadata: (kind, options) => items<Metadata>(kind, options, true),

    async allows(right, account) {
      const kind = account ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
      return (await review<{ allowed: boolean }>('authorization.k8s.io/v1', kind, reviewSpec(right, account))).allowed;
    },

    async userOf(token, audience) {
      const spec = { token, audiences: audience && [audience] };
      type Status = { authenticated?: boolean; user?: { username?: string } };
      const status = await review<Status>('authentication.k8s.io/v1', 'TokenReview', spec);
      return status.authenticated ? status.user?.username : undefined;
    },

    version: async () => (await call<{ gitVersion: string }>(connection, { path: '/version' })).gitVersion,

    create: (body, options) =>
      write({
        method: 'POST',
        path: pathTo({ kind: body.kind, namespace: body.metadata.namespace }),
        query: writeQuery(options),
        body,
      }),

    async patch(ref, body, options) {
      const { metadata } = await write<Live<Kind>>({
        method: 'PATCH',
        path: pathTo(ref),
        query: writeQuery(options),
        contentType: 'application/json-patch+json',
        body,
      });
      return metadata;
    },

    async delete(ref, options) {
      const body = { apiVersion: 'v1', kind: 'DeleteOptions', ...options };
      await write({ method: 'DELETE', path: pathTo(ref), body }).catch(absent);
    },

    async evict({ namespace, name, uid }, options) {
      const deleteOptions = { preconditions: { uid } };
      const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name }, deleteOptions };
      const path = pathTo({ kind: 'Pod', namespace, name }, 'eviction');
      await write({ method: 'POST', path, query: writeQuery(options), body }).catch(absent);
    },

    async requestToken(account, spec) {
      const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec };
      const { status } = await write<{ status: { token: string; expirationTimestamp: string } }>({
        method: 'POST',
        path: pathTo(account, 'token'),
        body,
      });
      return { token: status.token, expiresAt: Date.parse(status.expirationTimestamp) };
    },
  };
}
