import type { Channel } from '../channel';
import { pacedWork } from '../paced-work';
import { deliver } from './deliver';
import { channelFor, queueForSlack, slackQueues, threads } from './threads';

export const slackChannel: Channel = {
  async post(ports, incident, changes) {
    const noteworthy = changes.filter(({ notifyLevel }) => notifyLevel !== 'silent');
    if (noteworthy.length > 0) await queueForSlack(ports, incident, noteworthy);
  },
  isRerouted: async (ports, policy, incident) =>
    !incident.ignored && incident.channel !== (await channelFor(ports, policy, incident)),
  deliveries: pacedWork({ records: threads, queues: slackQueues, queueOf: ({ channel }) => channel, attempt: deliver }),
};
