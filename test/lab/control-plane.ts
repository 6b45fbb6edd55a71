import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { apiVersionOf, base64, kubeApi } from './kube-api';
import { eventually, freePort, mustRun, scratchFolder, start } from './processes';
import { tool } from './tools';

export const CONTROLLERS =
  'serviceaccount,serviceaccount-token,garbagecollector,namespace,resourcequota,replicaset,deployment,root-ca-cert-publisher,clusterrole-aggregation';

export function definition(kind, scope) {
  const [group, name] = apiVersionOf(kind).split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

export const CLUSTER_OPERATORS = definition('ClusterOperator', 'Cluster');

export function writeKubeconfig(file, { server, ca, token, name = 'lab' }) {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': base64(ca) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
  writeFileSync(file, JSON.stringify(config));
  return file;
}

/** A throwaway etcd, kube-apiserver and kube-controller-manager on loopback. It signs no CSRs and has no node. */
export async function startControlPlane({
  name = 'lab',
  controllers = CONTROLLERS,
  token = randomUUID(),
  flags = [],
} = {}) {
  const folder = scratchFolder();
  const file = (each) => join(folder, each);
  const [clientPort, peerPort, port] = [await freePort(), await freePort(), await freePort()];
  const [etcd, peer, server] = [
    `http://127.0.0.1:${clientPort}`,
    `http://127.0.0.1:${peerPort}`,
    `https://127.0.0.1:${port}`,
  ];
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(file('accounts.key'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
  writeFileSync(file('tokens.csv'), `${token},admin,admin,system:masters\n`);

  const member = [
    `--data-dir=${file('etcd')}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
  ];
  const startEtcd = () =>
    start(tool('etcd'), [
      ...member,
      `--listen-client-urls=${etcd}`,
      `--advertise-client-urls=${etcd}`,
      `--listen-peer-urls=${peer}`,
    ]);
  let store = await startEtcd();
  const certificate = () => readFileSync(file('apiserver.crt'), 'utf8');
  async function startApiServer() {
    const started = await start(tool('kube-apiserver'), [
      `--etcd-servers=${etcd}`,
      `--cert-dir=${folder}`,
      `--secure-port=${port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=10.0.0.0/24',
      '--authorization-mode=RBAC',
      `--token-auth-file=${file('tokens.csv')}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${file('accounts.key')}`,
      `--service-account-signing-key-file=${file('accounts.key')}`,
      '--kubelet-preferred-address-types=InternalIP',
      ...flags,
    ]);
    await started.until(() => kubeApi(server, certificate(), token).call('GET', '/readyz'), 'the API server was ready');
    return started;
  }
  let apiServer = await startApiServer();

  const ca = certificate();
  const admin = kubeApi(server, ca, token);
  const kubeconfig = writeKubeconfig(file('kubeconfig'), { server, ca, token, name });
  // Before the controllers start, or the garbage collector would take half a minute to learn of them.
  for (const kind of ['CallHomeConfig', 'NatsServiceRole']) {
    await admin.create(definition(kind, 'Namespaced'));
    await eventually(() => admin.list(kind));
  }
  const startControllers = () =>
    start(tool('kube-controller-manager'), [
      `--kubeconfig=${kubeconfig}`,
      `--controllers=${controllers}`,
      `--service-account-private-key-file=${file('accounts.key')}`,
      `--root-ca-file=${file('apiserver.crt')}`,
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=500',
      '--kube-api-burst=500',
    ]);
  const manager = await startControllers();
  await manager.until(() => admin.get('ServiceAccount', 'default', 'default'), 'the controllers ran');

  return {
    ...{ name, server, ca, token, admin, kubeconfig, folder, manager, etcd },
    /** The API server's own pair, which the lab's other servers borrow. */
    tls: { cert: ca, key: readFileSync(file('apiserver.key'), 'utf8') },
    minor: Number.parseInt((await admin.call('GET', '/version')).minor, 10),
    as: (bearer) => kubeApi(server, ca, bearer),
    async restartApiServer() {
      await apiServer.stop();
      apiServer = await startApiServer();
    },
    /** Takes a snapshot of etcd, and resolves to a function that restores it with no bump of the revision. */
    async snapshotEtcd() {
      const [etcdctl, etcdutl] = ['etcdctl', 'etcdutl'].map((name) => join(dirname(tool('etcd')), name));
      const snapshot = file(`snapshot-${randomUUID()}`);
      await mustRun(etcdctl, [`--endpoints=${etcd}`, 'snapshot', 'save', snapshot]);
      return async () => {
        await apiServer.stop();
        await store.stop();
        rmSync(file('etcd'), { recursive: true });
        await mustRun(existsSync(etcdutl) ? etcdutl : etcdctl, ['snapshot', 'restore', snapshot, ...member]);
        store = await startEtcd();
        apiServer = await startApiServer();
      };
    },
  };
}
