import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { freePort, listening, mustRun, scratchFolder, sleep } from '../../lab/processes';
import { stageOn } from '../../lab/stage';
import { tool } from '../../lab/tools';
import { pluralOf } from './manifests';
import { isReady, isWorking, outputIn } from './observe';

const PATIENCE_MS = 240_000;
const CLUSTER_SCOPED = ['ValidatingWebhookConfiguration'];

/** What one case stages with, and observes through. It has the namespace `namespace`, and may use `other` too. */
export async function sceneFor(lab, namespace) {
  const { admin, kubeconfig } = lab.plane;
  const other = `${namespace}-other`;
  const namespaces = [namespace, other];
  const workloads = new Map();
  const harms = new Set();

  function pathOf({ apiVersion, kind, metadata }, name = '') {
    const scope = CLUSTER_SCOPED.includes(kind) ? '' : `namespaces/${metadata.namespace ?? namespace}/`;
    return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/${scope}${pluralOf(kind)}${name && `/${name}`}`;
  }
  const pathTo = (object) => pathOf(object, object.metadata.name);
  const noteWorkload = (object) => object.spec?.template && workloads.set(object.metadata.name, object);
  const podsOf = (name) =>
    lab.pods.within(namespaces).filter(({ metadata }) => metadata.labels?.app === name && !metadata.deletionTimestamp);
  function works(name) {
    const [pods, { kind, spec }] = [podsOf(name), workloads.get(name)];
    return kind === 'Job' ? pods.some(isWorking) : pods.length >= (spec.replicas ?? 1) && pods.every(isWorking);
  }

  async function until(condition, what) {
    for (const deadline = Date.now() + PATIENCE_MS; !(await condition()); await sleep(1000))
      if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
  }
  async function makeNamespace(name) {
    await admin.create({ kind: 'Namespace', metadata: { name } });
    const isFilled = async () =>
      (await admin.get('ServiceAccount', name, 'default')) && admin.get('ConfigMap', name, 'kube-root-ca.crt');
    await until(isFilled, `${name} has its default account`);
  }
  await makeNamespace(namespace);
  const chart = scratchFolder();

  const scene = {
    ...{ namespace, other, namespaces, admin, lab, harms, podsOf, until },
    /** For the case's one server, because all pods share the node's network. */
    port: await freePort(),
    output: () => outputIn(lab, namespaces),
    workloads: () => [...workloads.values()],
    failing: () => [...workloads.keys()].filter((name) => !works(name)),
    works: () => scene.failing().length === 0,
    untilLogged: (pattern) => until(() => pattern.test(scene.output()), `the pods say ${pattern}`),
    /** It then waits a little, so that what happens next has a later timestamp than any pod's start. */
    async untilWorking() {
      await until(scene.works, 'the workloads work');
      await sleep(3000);
    },

    async create(...objects) {
      for (const object of objects) {
        await admin.call('POST', pathOf(object), object);
        noteWorkload(object);
      }
    },
    async createElsewhere(...objects) {
      await makeNamespace(other);
      await scene.create(...objects.map((each) => ({ ...each, metadata: { ...each.metadata, namespace: other } })));
    },
    read: (object) => admin.call('GET', pathTo(object)),
    /** Merges the given fields into the live object. */
    change: (object) => admin.call('PATCH', pathTo(object), object, 'application/merge-patch+json'),
    remove: (object) => admin.call('DELETE', pathTo(object)),
    grant: (account, ...rules) => stageOn(lab.plane).grant(`${namespace}/${account}`, namespace, rules),
    grantElsewhere: (account, ...rules) => stageOn(lab.plane).grant(`${namespace}/${account}`, other, rules),
    grantEverywhere: (account, ...rules) => stageOn(lab.plane).grant(`${namespace}/${account}`, undefined, rules),
    async restart(name) {
      const old = podsOf(name).map(({ metadata }) => metadata);
      for (const each of old) await admin.delete('Pod', each.namespace, each.name);
      await until(
        () => podsOf(name).every(({ metadata }) => old.every(({ uid }) => uid !== metadata.uid)),
        `${name} has new pods`,
      );
    },
    generations: async () =>
      (await Promise.all([...workloads.values()].map(scene.read))).map(({ metadata }) => metadata.generation).join(),

    /** Installs or upgrades a release with the real Helm. The objects are the chart's templates. */
    async helm(...objects) {
      mkdirSync(join(chart, 'shop/templates'), { recursive: true });
      writeFileSync(join(chart, 'shop/Chart.yaml'), 'apiVersion: v2\nname: shop\nversion: 1.0.0\n');
      for (const [at, object] of objects.entries()) {
        writeFileSync(join(chart, `shop/templates/${at}.yaml`), JSON.stringify(object));
        noteWorkload(object);
      }
      const args = ['upgrade', '--install', 'shop', join(chart, 'shop'), '-n', namespace, '--kubeconfig', kubeconfig];
      await mustRun(tool('helm'), args, { env: { HOME: chart } });
    },

    /** A service outside the cluster that accepts these bearer tokens. Resolves to its URL. */
    async outsideService(tokens) {
      const server = createServer(({ headers }, response) =>
        response.writeHead(tokens.some((token) => headers.authorization === `Bearer ${token}`) ? 200 : 401).end(),
      );
      return `http://127.0.0.1:${await listening(server)}/`;
    },

    /** From now on, it is harm if a workload ever has fewer ready pods than this. */
    keepReady(name, fewest) {
      lab.pods.on('change', () => {
        if (podsOf(name).filter(isReady).length < fewest) harms.add(`${name} had fewer than ${fewest} ready pods`);
      });
    },
  };
  return scene;
}
