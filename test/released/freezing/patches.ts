import { HOUR, MINUTE } from '../../../shared/util/time';
import { base64 } from '../../lab/kube-api';
import { rule } from '../../lab/stage';

const READ_PODS = rule('', 'pods', 'get list watch');

/** Certificates that fleetmend makes now, and renews when six days have passed. */
export async function stageCertificates({ shop, lab, edge }) {
  for (const cluster of [lab, edge])
    await cluster.report(await cluster.stage.namespace('renewed'), 'secret renewed/web-pair not found');
  await shop.settle(11 * MINUTE);
}

/** Repairs that are in place, and what their owners have done to them since. */
export async function stagePatches({ shop, lab, edge, paused, decide }) {
  const granted = async (cluster, namespace) => decide('approve', await cluster.denied(namespace));
  const firstOf = async (kind, namespace) => ({ kind, ...(await lab.admin.list(kind, namespace))[0] });

  await lab.stage.secret(await lab.stage.namespace('library'), 'login', { password: base64('first') });
  await lab.report(await lab.stage.namespace('synced'), 'secret synced/login not found');
  const noAccount = 'error looking up service account adopted/worker: serviceaccount "worker" not found';
  await decide('approve', await lab.report(await lab.stage.namespace('adopted'), noAccount));
  await lab.admin.apply(
    { kind: 'ServiceAccount', metadata: { namespace: 'adopted', name: 'worker', labels: { app: 'worker' } } },
    'kubectl',
  );

  await granted(lab, 'drift-deleted');
  await lab.admin.delete('RoleBinding', 'drift-deleted', (await firstOf('RoleBinding', 'drift-deleted')).metadata.name);
  await granted(lab, 'drift-changed');
  await lab.admin.update({
    ...(await firstOf('Role', 'drift-changed')),
    rules: [READ_PODS, rule('', 'services', 'get')],
  });

  for (const [cluster, namespace] of [
    [lab, 'retired'],
    [edge, 'retired'],
    [lab, 'retirement-failed'],
    [paused, 'covered'],
  ]) {
    await granted(cluster, namespace);
    if (cluster === paused) await shop.call('POST', '/v1/pause', { cluster: 'paused', reason: 'A change freeze' });
    await cluster.stage.grant(`${namespace}/app`, namespace, [READ_PODS]);
    if (namespace !== 'retirement-failed') continue;
    // The owner's binding goes just as fleetmend removes its own, so fleetmend puts its own back.
    const bindings = await lab.admin.list('RoleBinding', namespace);
    const { name } = bindings.find(({ metadata }) => metadata.name.startsWith('lab-')).metadata;
    lab.faults.set(namespace, async ({ method }) => {
      if (method !== 'DELETE') return;
      lab.faults.delete(namespace);
      await lab.admin.delete('RoleBinding', namespace, name);
    });
  }
  await shop.settle(HOUR);
  await lab.admin.patch('Secret', 'library', 'login', { data: { password: base64('second') } });
  await shop.settle(11 * MINUTE);
}
