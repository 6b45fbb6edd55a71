import { isAheadOfGit } from '../incident/git-fix';
import { deliverPullRequest } from '../pull-requests/deliver';
import { pullRequests, wakePullRequest } from '../pull-requests/pull-request';
import type { Channel } from './channel';

/** A pull request follows the lasting fixes of its incidents. */
export const gitChannel: Channel = {
  async post(ports, incident) {
    if (incident.pullRequest && isAheadOfGit(incident)) await wakePullRequest(ports, incident.pullRequest.id);
  },
  deliveries: { [pullRequests.name]: deliverPullRequest },
};
