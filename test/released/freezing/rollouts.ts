import { HOUR } from '../../../shared/util/time';

/** Approves one fault in two clusters. `lab` is in the first wave, and `edge` waits until that has soaked. */
export async function startRollout({ shop, lab, edge, approveGroup }, namespace, token) {
  const members = [await lab.denied(namespace), await edge.denied(namespace)];
  const rollout = await approveGroup(members, { reason: 'Agreed in review' }, token);
  await shop.settle(6000);
  return rollout;
}

export async function stageEndedRollouts(scene, { sessions }) {
  const { shop } = scene;
  await startRollout(scene, 'rollout-done', sessions['approver-1']);
  const { id } = await startRollout(scene, 'rollout-halted', sessions['approver-1']);
  await shop.call('POST', `/v1/rollouts/${id}/stop`, { reason: 'Not today' });
  for (const wait of [0, HOUR, 6000]) await shop.settle(wait);
}
