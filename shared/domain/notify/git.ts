import { pullRequests, wakePullRequest } from '../fixes/pull-request';
import { isAheadOfGit } from '../incidents/git-fix';
import type { Channel } from './channel';
/** A pull request follows the lasting fixes of its incidents. */
export const gitChannel: Channel = {
  async post(ports, incident) {
    if (incident.pullRequest && isAheadOfGit(incident)) await wakePullRequest(ports, incident.pullRequest.id);
  },
  deliveries: {
    [pullRequests.name]: async (ports, id) => (await import('../fixes/deliver')).deliverPullRequest(ports, id),
  },
};
