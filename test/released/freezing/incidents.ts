import { eventually } from '../../lab/processes';
import { pressOf } from '../../lab/slack';
import { denial, typeError, WANTS_TOKEN } from '../../lab/stage';
import { creates } from './scene';

// Incidents that have come to rest. Nothing more happens to them until someone decides.

async function stageStates({ lab, decide }) {
  const { stage } = lab;
  await lab.denied('awaiting-approval');
  await lab.denied('observed');
  await decide('reject', await lab.denied('rejected', 'secrets'), { reason: 'It needs no Secrets' });
  await decide('undo', await decide('approve', await lab.denied('undone')));
  await decide('approve', await lab.denied('granted'));
  await decide('approve', await lab.deniedAgain('granted', 'services'));
  await lab.report('repaired', await lab.mistyped('repaired'));
  await stage.account(await stage.namespace('linked'), 'app', WANTS_TOKEN);
  await lab.report('linked', 'serviceaccount linked/app does not have a token');
  await stage.account(await stage.namespace('ignored'), 'app');
  await lab.report('ignored', 'serviceaccount ignored/app does not have a token');
  await stage.secret(await stage.namespace('resolved'), 'present', {});
  await lab.report('resolved', 'secret resolved/present not found');
  await stage.account(await stage.namespace('needs-human'), 'app');
  await lab.report('needs-human', denial('needs-human/app', 'list', 'secrets'));
  lab.faults.set('failed', (request) => creates('rolebindings', request) && { status: 422 });
  await decide('approve', await lab.denied('failed'));
}

async function stageDecisions({ shop, lab, decide, slack, sendPress }, { sessions }) {
  await decide('approve', await lab.denied('narrowed'), { without: ['watch pods'] }, sessions['approver-1']);
  await decide('approve', await lab.denied('one-of-two'), { without: ['watch pods'] }, sessions['approver-1']);
  await lab.denied('shop-waiting');
  await decide('reject', await lab.denied('shop-rejected'), { reason: 'Not ours' }, sessions['developer-1']);
  await lab.denied('pressed');
  await shop.quieten();
  await sendPress(
    pressOf(
      slack.messages.find(({ text }) => text.includes(' pressed/')),
      'approve',
      'U0ONCALL',
    ),
  );
  await shop.settle();
}

/** Something removes the repair three times, so fleetmend stops making it. */
async function stageLatch({ lab }) {
  await lab.denied('latched');
  for (let round = 0; round < 3; round++) {
    const [{ metadata }] = await lab.admin.list('RoleBinding', 'latched');
    await lab.admin.delete('RoleBinding', 'latched', metadata.name);
    const right = { namespace: 'latched', verb: 'list', resource: 'pods' };
    await eventually(async () => !(await lab.stage.allowed('latched/app', right)));
    await lab.deniedAgain('latched');
  }
}

/** A retype has made its backup and cannot delete the Secret. A person cancels it. */
async function stageCancelledRun({ shop, lab, decide }) {
  lab.faults.set('cancelled', ({ method, isDryRun }) => method === 'DELETE' && !isDryRun && { status: 503 });
  const incident = await lab.report('cancelled', await lab.mistyped('cancelled'));
  lab.faults.delete('cancelled');
  await decide('cancel', incident);
  await shop.settle(30_000);
}

/** An operator complains of a Secret, and does not say that the Secret is in another namespace. */
async function stageGuessedNamespace({ lab }) {
  const { data } = await lab.admin.get('Secret', 'repaired', 'cert');
  await lab.stage.secret(await lab.stage.namespace('moved-to'), 'far-cert', data);
  await lab.report(await lab.stage.namespace('moved-from'), typeError('far-cert'));
}

/** A cluster is removed while it has one repair in place, and one fault that waits. */
async function stageRemovedCluster({ shop, direct, decide }) {
  const removed = await direct('removed');
  await decide('approve', await removed.denied('stranded'));
  await removed.denied('abandoned');
  await shop.call('DELETE', '/v1/clusters/removed');
  await shop.settle();
}

export async function stageIncidents(scene, access) {
  await stageStates(scene);
  await stageDecisions(scene, access);
  await stageLatch(scene);
  await stageCancelledRun(scene);
  await stageGuessedNamespace(scene);
  await stageRemovedCluster(scene);
}
