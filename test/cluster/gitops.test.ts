import { joinWithChart } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { startGitea } from '../lab/forges/gitea';
import { kubeApi } from '../lab/kube-api';
import { polling } from '../lab/poller';
import { cleanUp, eventually, mustRun } from '../lab/processes';
import { stageOn } from '../lab/stage';
import { tool } from '../lab/tools';

afterAll(cleanUp);

test("with the chart's rights, a denial is patched, its pull request is merged and applied, and the patch goes with no call refused", async () => {
  const [plane, gitea] = await Promise.all([startControlPlane(), startGitea()]);
  const [{ admin }, stage] = [plane, stageOn(plane)];
  const repo = await gitea.repository({
    'clusters/lab/kustomization.yaml': '# All of lab.\nresources:\n- account.yaml\n',
    'clusters/lab/account.yaml': 'apiVersion: v1\nkind: ServiceAccount\nmetadata: { name: app, namespace: shop }\n',
  });
  async function sync() {
    await repo.pull('main');
    await mustRun(tool('kubectl'), ['--kubeconfig', plane.kubeconfig, 'apply', '-k', `${repo.folder}/clusters/lab`]);
  }
  await stage.namespace('shop');
  await sync();
  const git = [{ provider: 'gitea', url: gitea.url, repository: repo.name, path: 'clusters/{cluster}' }];
  const fleetmend = await startFleetmend(['serve'], { policy: { git }, env: { FLEETMEND_GIT_TOKEN: gitea.token } });
  await joinWithChart(plane, fleetmend);

  const client = kubeApi(plane.server, plane.ca, await admin.token('shop', 'app'));
  await client.list('ConfigMap', 'shop').catch(({ message }) => stage.warn('shop', message));
  const { id } = await fleetmend.approve(await fleetmend.incident({ repair: 'rbac' }, 'awaiting-approval'));
  const poller = polling(() => client.list('ConfigMap', 'shop'));
  expect((await fleetmend.cli('patch', 'list')).stdout).toContain(id);
  expect(await fleetmend.cli('patch', 'retire', id)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('No other binding gives the account the right to'),
  });

  expect((await fleetmend.cli('incident', 'pull-request', id)).stdout).toContain(
    `open: ${gitea.url}/${repo.name}/pulls/1`,
  );
  await repo.merge((await repo.pulls())[0]);
  await eventually(async () => (await fleetmend.call('GET', `/v1/incidents/${id}`)).pullRequest.state === 'merged');
  expect(await admin.list('RoleBinding', 'shop')).toHaveLength(1);
  await sync();

  expect((await fleetmend.incident({ id }, 'resolved')).reason).toContain("fleetmend's own were removed");
  const left = [...(await admin.list('Role', 'shop')), ...(await admin.list('RoleBinding', 'shop'))];
  expect(left.map(({ metadata }) => metadata.name.startsWith('fleetmend:'))).toEqual([false, false]);
  expect((await fleetmend.cli('patch', 'list')).stdout).toBe('No patches are in place.\n');
  const { calls, failures } = await poller.stop();
  expect([calls > 50, failures]).toEqual([true, []]);
}, 180_000);
