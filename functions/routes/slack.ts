import * as z from 'zod';
import { DeliveryError, Problem } from '../../shared/domain/errors';
import { retryHeldBack, testChannel } from '../../shared/domain/notify/slack/try-out';
import { currentPolicy } from '../../shared/domain/policy/stored';
import { type Route, route, word } from './route';

export const SLACK_TEST_ROUTE: Route = route({
  method: 'POST',
  path: '/v1/slack/test',
  scope: 'admin',
  summary: "Post a test message to one channel, or to each of the policy's",
  body: z.strictObject({ channel: word.optional() }),
  response: z.object({ channels: z.array(z.string()) }),
  async handle({ ports, body }) {
    const { slack, teams = [] } = await currentPolicy(ports);
    const targets = [slack, ...slack.routes, ...teams.map((team) => team.slack)];
    const channels = body.channel ? [body.channel] : [...new Set(targets.flatMap((each) => each?.channel ?? []))];
    if (channels.length === 0)
      throw new Problem(409, 'The policy names no channel. Set slack.channel, or name one here.');
    for (const channel of channels) {
      await testChannel(ports, channel).catch((error) => {
        throw error instanceof DeliveryError ? new Problem(502, `${channel}: ${error.message}`) : error;
      });
    }
    await retryHeldBack(ports);
    return { channels };
  },
});
