import { appendFileSync, chmodSync, cpSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { CONTROLLERS } from './control-plane';
import { imageBuilder } from './images';
import { eventually, listening, mustRun, start } from './processes';
import { tool } from './tools';

/** Given to the loopback device of the test's own network namespace. */
const NODE_IP = '192.0.2.1';

/** What the node's control plane needs. There is no kube-proxy, so Services get addresses on loopback. */
export const NODE_PLANE = {
  flags: ['--service-cluster-ip-range=127.0.0.0/24'],
  controllers: `${CONTROLLERS},persistentvolume-binder,disruption,job,statefulset,daemonset,endpoint,endpointslice`,
};

/** Pods look for the API server at the address of the Service "kubernetes". */
function relayToApiServer(server) {
  const { hostname, port } = new URL(server);
  const relay = createServer((client) => pipeline(client, connect(Number(port), hostname), client, () => {}));
  return listening(relay, 443);
}

/** A kubelet, containerd and a scheduler. Only for use inside test/node/run.sh. */
export async function startRealNode({ admin, kubeconfig, server }) {
  await relayToApiServer(server);
  // Containers are mounted under it, so it is left to go with the namespace's tmpfs.
  const folder = '/run/lab';
  const file = (name, content) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
    return join(folder, name);
  };
  const socket = join(folder, 'containerd.sock');
  const network = file('cni/lo.conflist', { cniVersion: '0.3.1', name: 'lo', plugins: [{ type: 'loopback' }] });
  const plugins = join(folder, 'cni-plugins');
  cpSync('/usr/lib/cni/loopback', join(plugins, 'loopback'));
  const config = `version = 2
root = "${folder}/root"
state = "${folder}/state"
grpc = { address = "${socket}" }
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab.example/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "${plugins}", conf_dir = "${dirname(network)}" }
containerd = { snapshotter = "native" }
`;
  const containerd = await start('containerd', ['--config', file('containerd.toml', config)]);
  const ctr = (...args) => mustRun('ctr', ['--address', socket, '--namespace', 'k8s.io', ...args]);
  await containerd.until(() => ctr('version'), 'containerd answered');

  const { buildImage, buildTarget } = imageBuilder(join(folder, 'images'), (archive) =>
    ctr('images', 'import', '--snapshotter', 'native', archive),
  );
  const sleeps = ['--entrypoint', JSON.stringify(['/busybox', 'sleep', '86400'])];
  await buildImage('lab.example/pause', { '/busybox': '/bin/busybox' }, sleeps);

  const kubelet = await start(tool('kubelet'), [
    `--kubeconfig=${kubeconfig}`,
    `--node-ip=${NODE_IP}`,
    '--hostname-override=lab-node',
    `--config=${file('kubelet.json', {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      containerRuntimeEndpoint: `unix://${socket}`,
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: 'AlwaysAllow' },
      cgroupsPerQOS: false,
      enforceNodeAllocatable: [],
      failSwapOn: false,
      maxPods: 250,
      makeIPTablesUtilChains: false,
      evictionHard: { 'memory.available': '1Mi' },
      featureGates: { KubeletInUserNamespace: true },
    })}`,
  ]);
  await start(tool('kube-scheduler'), [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0']);
  const isReady = async () =>
    (await admin.get('Node', undefined, 'lab-node')).status.conditions.some(
      ({ type, status }) => type === 'Ready' && status === 'True',
    );
  await kubelet.until(isReady, 'the node was ready');
  // No node controller runs here to take the not-ready taint off.
  await eventually(() => admin.patch('Node', undefined, 'lab-node', { spec: { taints: null } }));

  /** Makes a shell script the network plugin, for the pods that are not on the host's network. */
  function useNetworkPlugin(type, script) {
    chmodSync(file(`cni-plugins/${type}`, script), 0o755);
    renameSync(file('next.conflist', { cniVersion: '0.3.1', name: type, plugins: [{ type }] }), network);
    // containerd reads the file again only after a write.
    appendFileSync(network, '\n');
  }
  return { buildImage, buildTarget, ctr, useNetworkPlugin };
}
