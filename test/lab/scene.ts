import { join } from 'node:path';
import { THROUGH_AGENT } from './agent';
import { ALL_REPAIRS, installChart } from './chart';
import { definition, startControlPlane, writeKubeconfig } from './control-plane';
import { startForwarder } from './fleetmend';
import { startLogNode } from './log-node';
import { eventually, scratchFolder } from './processes';
import { stageOn } from './stage';
import { workshop } from './workshop';

const MINUTE = 60_000;

/**
 * A control plane, a real forwarder, and a back end whose clock a test moves. The forwarder, and a direct back end, have
 * only the chart's rights. Each test works in the namespace that `next` makes.
 */
export async function startScene({ kinds = [], env } = {}) {
  const plane = await startControlPlane();
  const [{ admin }, stage, node, shop] = [plane, stageOn(plane), await startLogNode(plane), workshop()];
  for (const kind of kinds) await admin.create(definition(kind, 'Namespaced'));
  await installChart(plane, { url: 'https://unused.example', repairer: { repairs: ALL_REPAIRS } });
  const as = async (account) => ({
    ...plane,
    token: await admin.token('fleetmend', account, { expirationSeconds: 1e8 }),
  });
  await shop.register(THROUGH_AGENT ? plane : await as('fleetmend-repairer'));
  await shop.policy({});
  const kubeconfig = writeKubeconfig(join(scratchFolder(), 'config'), await as('fleetmend-forwarder'));
  const forwarder = await startForwarder(kubeconfig, await shop.serve(), shop.tokens.get('lab'), env);
  let sentinels = 0;

  const scene = {
    ...{ plane, admin, stage, node, shop, forwarder },
    async next() {
      scene.namespace = await stage.namespace();
      await eventually(() => admin.get('ServiceAccount', scene.namespace, 'default'));
      return scene.namespace;
    },
    /** What people are shown as wrong in the namespace, or with any target of that name. */
    async faults(name) {
      await shop.settle();
      const isIt = ({ target }) => (name ? target.name === name : target.namespace === scene.namespace);
      const all = await shop.listed('state=needs-human,awaiting-approval,open,failed');
      return Promise.all(all.filter(isIt).map(shop.show));
    },
    /** Waits until that is one incident, with this code. */
    fault: (code, name) =>
      eventually(
        async () => {
          const found = await scene.faults(name);
          if (found.length === 1 && found[0].code === code) return found[0];
          throw new Error(
            `there are: ${found.map((each) => `${each.code}: ${each.summary} ${each.reason}`).join('; ')}`,
          );
        },
        code,
        30_000,
      ),
    /** Waits until what `say` is given has been through the forwarder, and so has all before it on that source. */
    async heard(say = (text) => stage.warn('default', text)) {
      const name = `sentinel-${++sentinels}`;
      await say(`secret default/${name} not found`);
      await scene.fault('secret-missing', name);
    },
    /** Lets time pass, with nobody asking, and gives the incident's state. */
    async later({ id }, minutes = 10) {
      shop.skip(minutes * MINUTE);
      // The real forwarder does not know that the clock has moved, so its next heartbeat is sent for it.
      const heartbeat = { intervalSeconds: 300, sources: [], dropped: 0 };
      await shop.call('POST', '/v1/findings', { version: 1, findings: [], heartbeat }, shop.tokens.get('lab'));
      await shop.settle();
      return (await shop.show({ id })).state;
    },
  };
  return scene;
}
