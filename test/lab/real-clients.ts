import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeKubeconfig } from './control-plane';
import { eventually, freePort, mustRun, onCleanup, runProgram, scratchFolder, sleep, start } from './processes';
import { stageOn } from './stage';
import { tool } from './tools';

/** An account with no rights, a kubeconfig for it, and a pod whose log stands for its program's output. */
export async function workload(plane, node, namespace, name) {
  const folder = scratchFolder();
  await stageOn(plane).account(namespace, name);
  const kubeconfig = writeKubeconfig(join(folder, 'kubeconfig'), {
    ...plane,
    token: await plane.admin.token(namespace, name),
  });
  const pod = await node.pod(namespace, `${name}-0`, { account: name });
  const log = (text) => {
    for (const line of text.split('\n').filter(Boolean)) pod.log(line);
  };
  return { folder, kubeconfig, log, namespace, name };
}

export const startLogging = ({ log }, program, args) => start(program, args, { onLine: log });

/** It places only the pods that name it, so that other tests' pods are none of its business. */
export function startScheduler(client) {
  const config = {
    ...{ apiVersion: 'kubescheduler.config.k8s.io/v1', kind: 'KubeSchedulerConfiguration' },
    clientConnection: { kubeconfig: client.kubeconfig },
    leaderElection: { resourceNamespace: client.namespace },
    profiles: [{ schedulerName: client.name }],
  };
  const file = join(client.folder, 'scheduler.json');
  writeFileSync(file, JSON.stringify(config));
  return startLogging(client, tool('kube-scheduler'), [`--config=${file}`, '--secure-port=0']);
}

/** Its `discovers` gives the roles for which it has found a target. */
export async function startPrometheus(client, roles) {
  const scrape_configs = roles.map((role) => ({
    job_name: role,
    kubernetes_sd_configs: [{ role, kubeconfig_file: client.kubeconfig }],
    // Discovered, and never dialled.
    relabel_configs: [{ action: 'drop', source_labels: ['job'], regex: '.*' }],
  }));
  writeFileSync(join(client.folder, 'prometheus.yml'), JSON.stringify({ scrape_configs }));
  const address = `127.0.0.1:${await freePort()}`;
  const started = await startLogging(client, tool('prometheus'), [
    `--config.file=${join(client.folder, 'prometheus.yml')}`,
    `--storage.tsdb.path=${join(client.folder, 'data')}`,
    `--web.listen-address=${address}`,
  ]);
  async function discovers() {
    const { droppedTargets } = (await (await fetch(`http://${address}/api/v1/targets`)).json()).data;
    return [...new Set(droppedTargets.map(({ discoveredLabels }) => discoveredLabels.job))].sort();
  }
  return Object.assign(started, { discovers });
}

/** Runs Helm on the chart that "helm create" makes, as a pipeline would. */
export async function helmPipeline({ folder, kubeconfig, namespace, log }) {
  const [chart, env] = [join(folder, 'web'), { HOME: folder }];
  await mustRun(tool('helm'), ['create', chart], { env });
  return async (verb, ...flags) => {
    const args = [...verb.split(' '), 'web', chart, '--namespace', namespace, '--kubeconfig', kubeconfig, ...flags];
    const result = await runProgram(tool('helm'), args, { env });
    log(result.stderr);
    return result;
  };
}

/** A person who approves each of an account's plans, some time after it is first shown. */
export function lateApprover(fleetmend, { namespace, name }, delayMs) {
  const approver = { approvals: [], isOn: true };
  const shownAt = new Map();
  async function look() {
    for (const { id, target, plan, summary } of await fleetmend.incidents('state=awaiting-approval')) {
      if (target.namespace !== namespace || target.name !== name) continue;
      if (!shownAt.has(plan.hash)) shownAt.set(plan.hash, Date.now());
      if (Date.now() < shownAt.get(plan.hash) + delayMs) continue;
      await fleetmend.call('POST', `/v1/incidents/${id}/approve`, { planHash: plan.hash });
      approver.approvals.push(summary);
    }
  }
  const looking = (async () => {
    while (approver.isOn) await Promise.all([look(), sleep(300)]);
  })();
  approver.stop = () => {
    approver.isOn = false;
    return looking;
  };
  onCleanup(approver.stop);
  return approver;
}

/** Applies the lasting fix of each of an account's repairs with kubectl, undoes the repairs, and returns the YAML. */
export async function makeLasting(fleetmend, plane, { namespace, name }) {
  const isIts = ({ target }) => target.namespace === namespace && target.name === name;
  await eventually(async () => !(await fleetmend.incidents()).some((each) => isIts(each) && each.busy));
  const repaired = (await fleetmend.incidents()).filter((each) => isIts(each) && each.inPlace.length > 0);
  const fixes = [];
  for (const { id } of repaired) {
    fixes.push((await fleetmend.cli('incident', 'fix', id)).stdout);
    await mustRun(tool('kubectl'), ['--kubeconfig', plane.kubeconfig, 'apply', '-f', '-'], { input: fixes.at(-1) });
  }
  for (const { id, plan } of repaired) {
    const { status, body } = await fleetmend.request('POST', `/v1/incidents/${id}/undo`, { planHash: plan?.hash });
    // Now that the fix is applied, fleetmend may retire the patch before the undo gets to it.
    await eventually(
      async () => {
        const { inPlace, busy } = await fleetmend.call('GET', `/v1/incidents/${id}`);
        return inPlace.length === 0 && !busy;
      },
      `${id} to be undone or retired (${status} ${body.detail ?? ''})`,
    );
  }
  return fixes.join('---\n');
}
