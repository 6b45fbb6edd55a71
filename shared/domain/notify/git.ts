import { isAheadOfGit } from '../incident/git-fix';
import { deliverPullRequest } from '../pull-requests/deliver';
import { pullRequests, wakePullRequest } from '../pull-requests/pull-request';
import type { Channel } from './channel';

/** A pull request follows the lasting fixes of its incidents. */
export const gitChannel: Channel = {
  async post(ports, incident, changes) {
    if (incident.pullRequest && isAheadOfGit(incident)) await wakePullRequest(ports, incident.pullRequest.id);
    if (incident.hold.rejections.length === 0 || !changes.some(({ action }) => action)) return;
    // Another cluster's edit of a shared file may give this one what it has just rejected.
    for await (const { id, edited } of pullRequests.all(ports, `${incident.fingerprint}-`))
      if (edited) await wakePullRequest(ports, id);
  },
  deliveries: { [pullRequests.name]: deliverPullRequest },
};
