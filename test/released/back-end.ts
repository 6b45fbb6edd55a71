import { slack as slackHandler } from '../../functions/slack';
import { localSealer } from '../../shared/adapters/envelope';
import { connectForge } from '../../shared/adapters/forges/connect';
import { sinkPoster } from '../../shared/adapters/http/sinks';
import { slackChat } from '../../shared/adapters/http/slack';
import { frontOf } from '../lab/forges/front';
import { startGitHub } from '../lab/forges/github';
import { ROUTING_KEY, startPagerDuty, startWebhook, WEBHOOK_SECRET } from '../lab/sinks';
import { BOT_TOKEN, SIGNING_SECRET, signed, startSlack } from '../lab/slack';
import { gatewayEvent, workshop } from '../lab/workshop';

export const PUBLIC_URL = 'https://fleetmend.example.com';

/**
 * The address that the frozen policy gives for its forge and its sinks. A pull request's id depends on that address, so
 * it has to be the same in every run. Nothing listens there: `startBackEnd` sends the calls to the lab's own servers.
 */
export const FIXED_URL = 'http://127.0.0.1:1';

/**
 * Starts a back end in this process, with a Slack, a webhook, a PagerDuty and a GitHub to talk to.
 * Its clock stands still at `at` until the caller moves it. `openStore` is given that clock and the GitHub, and returns the store.
 */
export async function startBackEnd({ openStore, sealingKey, at = Date.now() }) {
  const now = () => shop.ports.now();
  const [slack, webhook, pagerDuty, github] = await Promise.all([
    startSlack(now),
    startWebhook(now),
    startPagerDuty(now),
    startGitHub(),
  ]);
  const forgeFront = await frontOf(github);
  const env = {
    FLEETMEND_GIT_TOKEN: github.token,
    FLEETMEND_SINK_AUDIT: WEBHOOK_SECRET,
    FLEETMEND_SINK_ON_CALL: ROUTING_KEY,
  };
  const sinkUrls = { [`${FIXED_URL}/audit`]: webhook.url, [`${FIXED_URL}/on-call`]: pagerDuty.url };
  const post = sinkPoster({});
  const shop = workshop({
    env,
    publicUrl: PUBLIC_URL,
    sealer: localSealer(Buffer.from(sealingKey.trim(), 'base64url')),
    slack: async () => ({ chat: slackChat(BOT_TOKEN, slack.url), signingSecret: SIGNING_SECRET }),
    forge: async (repository) => connectForge({ ...repository, url: forgeFront.url }, env),
    postToSink: (request) => post({ ...request, url: sinkUrls[request.url] }),
  });
  shop.stopClock();
  shop.skip(at - now());
  shop.ports.store = await openStore(now, github);

  /** Sends the press of a button as Slack would, and returns what the person is told. */
  async function sendPress(payload) {
    const { body, headers } = signed(payload, { at: now() });
    const event = gatewayEvent('POST', '/v1/slack/interactions', body, headers);
    const answer = await slackHandler(shop.ports, 60_000)(event, {});
    await shop.work();
    return JSON.parse(answer.body).text;
  }

  /** Calls the API as a browser on the console's page would. */
  const fromBrowser = (method, path, headers) =>
    shop.handlers.api(gatewayEvent(method, path, method === 'GET' ? '' : {}, { origin: PUBLIC_URL, ...headers }), {});

  return { shop, slack, webhook, pagerDuty, github, forgeFront, sendPress, fromBrowser };
}
