import { MINUTE } from '../../../shared/util/time';
import { POLICY } from './settings';

export const askForPullRequest = ({ shop }, { id }) => shop.call('POST', `/v1/incidents/${id}/pull-request`, {});

/**
 * A person asks for three pull requests, and then the policy changes.
 * It drops the repository of the first, names another folder for the second, and forbids the third.
 */
async function stageUnderEarlierPolicy(scene) {
  const { shop, lab, github } = scene;
  const [usual] = POLICY.git;
  const git = [
    { ...usual, match: { namespace: 'fix-refused' }, repository: (await github.repository({})).name },
    { ...usual, match: { namespace: 'fix-moved' }, path: 'earlier' },
    usual,
  ];
  await shop.call('PUT', '/v1/policy', {
    ...POLICY,
    git,
    rules: POLICY.rules.filter(({ action }) => action !== 'never'),
  });
  for (const namespace of ['fix-refused', 'fix-moved', 'fix-forbidden'])
    await askForPullRequest(scene, await lab.denied(namespace));
  await shop.settle();
  await shop.call('PUT', '/v1/policy', POLICY);
  await shop.settle(11 * MINUTE);
}

/** A pull request in each state but pending, which needs an outage. Returns the repository. */
export async function stagePullRequests(scene) {
  const { shop, lab, github, decide } = scene;
  const repository = await github.repository({ 'fixes/lab/kustomization.yaml': 'resources: []\n' });
  const newest = async () => (await repository.pulls()).at(-1);

  await lab.denied('pull-merged');
  await repository.merge(await newest());
  await shop.settle(11 * MINUTE);
  await lab.denied('pull-closed');
  await repository.close(await newest());
  await decide('reject', await lab.denied('pull-withdrawn'));
  await lab.denied('pull-open');

  await stageUnderEarlierPolicy(scene);
  return repository;
}
