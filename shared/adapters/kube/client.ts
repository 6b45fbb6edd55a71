import type { V1APIResourceList } from '@kubernetes/client-node';
import {
  API_VERSIONS,
  collect,
  type Kind,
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
import { AS_METADATA_LIST, absent, apiPath, type Call, type Connection, call, groupPath, pages } from './http';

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
  const groups = ['system:serviceaccounts', `system:serviceaccounts:${account.split('/')[0]}`, 'system:authenticated'];
  return { ...what, user: `system:serviceaccount:${account.replace('/', ':')}`, groups };
}

export function kubeClient(connection: Connection): Kube {
  const write = <T>(request: Call): Promise<T> => call(connection, { ...request, timeoutMs: WRITE_TIMEOUT_MS });

  async function* items<T>(
    path: string,
    { fieldSelector, labelSelector }: ListOptions,
    accept?: string,
  ): AsyncGenerator<T> {
    for await (const page of pages<T>(connection, { path, accept, query: { fieldSelector, labelSelector } }))
      yield* page.items ?? [];
  }

  async function discover(apiVersion: string, kind: string): Promise<string | undefined> {
    const served = await call<V1APIResourceList>(connection, { path: groupPath(apiVersion) }).catch(absent);
    return served?.resources.find((each) => each.kind === kind && !each.name.includes('/'))?.name;
  }

  async function review<T>(apiVersion: string, kind: string, spec: object): Promise<T> {
    const path = apiPath(apiVersion, `${kind.toLowerCase()}s`);
    const body = { apiVersion, kind, spec };
    return (await call<{ status: T }>(connection, { method: 'POST', path, body, isRepeatable: true })).status;
  }

  return {
    get: <K extends Kind>(ref: Ref<K>) => call<Live<K>>(connection, { path: pathTo(ref) }).catch(absent),

    list: <K extends Kind>(kind: K, options: ListOptions = {}) =>
      collect(items<Live<K>>(pathTo({ kind, ...options }), options)),

    async *listMetadata(kind, options = {}) {
      const [apiVersion, resource] =
        typeof kind === 'string'
          ? [API_VERSIONS[kind], resourceOf(kind)]
          : [kind.apiVersion, await discover(kind.apiVersion, kind.kind)];
      if (!resource) return;
      const path = apiPath(apiVersion, resource, options.namespace);
      for await (const { metadata } of items<{ metadata: Metadata }>(path, options, AS_METADATA_LIST)) yield metadata;
    },

    async allows(right, account) {
      const kind = account ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
      return (await review<{ allowed: boolean }>('authorization.k8s.io/v1', kind, reviewSpec(right, account))).allowed;
    },

    async userOf(token, audience) {
      const spec = { token, audiences: audience && [audience] };
      const status = await review<{ authenticated?: boolean; user?: { username?: string } }>(
        'authentication.k8s.io/v1',
        'TokenReview',
        spec,
      );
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
      await write({
        method: 'PATCH',
        path: pathTo(ref),
        query: writeQuery(options),
        contentType: 'application/json-patch+json',
        body,
      });
    },

    async delete(ref, preconditions) {
      const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions };
      await write({ method: 'DELETE', path: pathTo(ref), body }).catch(absent);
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
