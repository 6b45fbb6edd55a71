import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { startForwarder } from '../../lab/fleetmend';
import { startLogNode } from '../../lab/log-node';
import { eventually, listening } from '../../lab/processes';
import { denial, PULL_DATA, WANTS_TOKEN } from '../../lab/stage';

/** What a real forwarder sends, from each of its sources. */
export async function forwarderBatches({ plane, stage }) {
  const batches = [];
  const tap = createServer(async (request, response) => {
    batches.push(await json(request));
    response.end('{"deferred":[]}');
  });
  const namespace = await stage.namespace('forwarded');
  await stage.secret(namespace, 'pull', PULL_DATA);
  await stage.account(namespace, 'app', WANTS_TOKEN, { imagePullSecrets: [{ name: 'pull' }] });
  await stage.warn(namespace, 'MountVolume.SetUp failed for volume "v" : secret "absent" not found', {
    involvedObject: { kind: 'Pod', name: 'web-0' },
  });
  const pod = await (await startLogNode(plane)).pod(namespace, 'web-0', { account: 'app' });
  pod.log(denial('forwarded/app', 'create', 'events', { namespace }));
  await plane.admin.create({ kind: 'CallHomeConfig', metadata: { namespace, name: 'app' } });
  await plane.admin.patch('CallHomeConfig', namespace, 'app/status', {
    status: { message: 'serviceaccount app does not have a token' },
  });
  const forwarder = await startForwarder(plane.kubeconfig, `http://127.0.0.1:${await listening(tap)}`, 'token');
  const sources = () => new Set(batches.flatMap(({ findings }) => findings.map(({ origin }) => origin.source)));
  await eventually(() => sources().size === 5);
  await forwarder.process.stop();
  return batches;
}
