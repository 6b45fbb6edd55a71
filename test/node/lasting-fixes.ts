import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { diffLines } from 'diff';
import { newPassword, secret } from '../field/stage/manifests';
import { isWorking } from '../field/stage/observe';
import { sceneFor } from '../field/stage/scene';
import { certificate } from '../lab/certificates';
import { eventually, mustRun, scratchFolder } from '../lab/processes';
import { tool } from '../lab/tools';

const PATIENCE_MS = 240_000;
const OWN_LABEL = 'app.kubernetes.io/managed-by=fleetmend';

/** The lines that differ between two states of a repository, by file. */
function changedLines(before, after) {
  const changes = Object.keys({ ...before, ...after }).map((path) => [
    path,
    diffLines(before[path] ?? '', after[path] ?? '')
      .filter(({ added, removed }) => added || removed)
      .flatMap(({ added, value }) => value.match(/.+/g).map((line) => (added ? '+' : '-') + line)),
  ]);
  return Object.fromEntries(changes.filter(([, lines]) => lines.length > 0));
}

/** Deploys the broken repository, and then does what its owner would: approves, asks for a pull request, merges and deploys. */
export async function fixThroughPullRequests(lab, fleetmend, repo) {
  const home = scratchFolder();
  const run = (name, ...args) =>
    mustRun(tool(name), [...args, '--kubeconfig', lab.plane.kubeconfig], { cwd: repo.folder, env: { HOME: home } });
  const values = join(home, 'values.json');
  const { cert, key } = await certificate();
  writeFileSync(values, JSON.stringify({ cert, key }));
  const helm = (name) => () => run('helm', 'upgrade', '--install', 'lab', `charts/${name}`, '-n', name, '-f', values);
  const kustomize = (name) => () => run('kubectl', 'apply', '-k', `apps/${name}/lab`);
  const faults = [
    { namespace: 'reports', workload: 'reports', repair: 'rbac', deploy: helm('reports') },
    { namespace: 'inventory', workload: 'inventory', repair: 'rbac', deploy: kustomize('inventory') },
    { namespace: 'billing', workload: 'billing', repair: 'missing-secret', deploy: kustomize('billing') },
    { namespace: 'signer', workload: 'rotator', repair: 'secret-type', deploy: helm('signer') },
  ];
  for (const fault of faults) {
    fault.scene = await sceneFor(lab, fault.namespace);
    if (fault.namespace === 'billing') await fault.scene.create(secret('database', { DB_PASSWORD: newPassword() }));
    await fault.deploy();
  }

  const outcomes = {};
  for (const { namespace, workload, repair, deploy, scene } of faults) {
    /** Approves whatever is offered on the way. */
    const incidentThat = (what, isReady) =>
      eventually(
        async () => {
          const [incident] = await fleetmend.incidents(`namespace=${namespace}&repair=${repair}`);
          if (incident?.state === 'awaiting-approval') await fleetmend.approve(incident);
          if (incident && isReady(incident)) return incident;
          throw new Error(JSON.stringify(incident) ?? scene.output());
        },
        `the incident in ${namespace} to ${what}`,
        PATIENCE_MS,
      );
    const works = () => scene.podsOf(workload).length > 0 && scene.podsOf(workload).every(isWorking);

    const { id, state } = await incidentThat('settle', (each) => ['repaired', 'needs-human'].includes(each.state));
    await fleetmend.call('POST', `/v1/incidents/${id}/pull-request`, {});
    const { pullRequest } = await incidentThat('reach the forge', (each) => each.pullRequest?.state !== 'pending');
    if (pullRequest.state !== 'open') throw new Error(`${namespace}: ${pullRequest.problem}`);
    const before = await repo.files();
    await repo.merge((await repo.pulls()).at(-1));
    const changed = changedLines(before, await repo.files());
    await deploy();

    // This only saves the wait for the next review.
    const patches = async () => {
      await fleetmend.request('POST', `/v1/incidents/${id}/recheck`, {});
      return (await fleetmend.call('GET', '/v1/patches')).items.filter((patch) => patch.id === id);
    };
    await scene.until(async () => (await patches()).length === 0, `no patch is left in ${namespace}`);
    await scene.restart(workload);
    await scene.until(works, `${workload} works with no patch`);
    const kinds = 'roles,rolebindings,secrets,serviceaccounts';
    const ours = await run('kubectl', 'get', kinds, '-n', namespace, '-o', 'name', '-l', OWN_LABEL);
    // The backup of a retyped Secret is no patch. It is kept for its own time.
    const left = ours.split('\n').filter((name) => name && !name.startsWith('secret/fleetmend-backup-'));
    outcomes[namespace] = { wasPatched: state === 'repaired', changed, left };
  }
  for (const { namespace } of faults) await lab.plane.admin.delete('Namespace', undefined, namespace);
  return outcomes;
}
