import { setTimeout as sleep } from 'node:timers/promises';
import { DeliveryError, Problem } from '../shared/domain/errors';
import { textMessage } from '../shared/domain/notify/slack/blocks';
import { handlePress, isSignedBySlack, pressSchema } from '../shared/domain/notify/slack/press';
import type { SlackPorts } from '../shared/domain/ports';
import { messageOf } from '../shared/util/errors';
import { MINUTE, SECOND } from '../shared/util/time';
import { bodyText, type HttpHandler, httpHandler, json, parsed, parseJson, type Request, rawBody } from './http';

/** Slack wants its answer within three seconds, however slow the store or Slack's own API is. */
const DECIDE_WITHIN = 2 * SECOND;
const TELL_WITHIN = 600;
const UNDECIDED =
  'fleetmend is slow to answer, so it is not known yet whether that was recorded. If the message has not changed in two minutes, press again.';

const after = (ms: number): Promise<undefined> => sleep(Math.max(ms, 0), undefined, { ref: false });

/** Lambda freezes what is unfinished when it answers. A press must not take effect when that thaws, long after. */
function writingUntil(ports: SlackPorts, end: number): SlackPorts {
  const put: SlackPorts['store']['put'] = async (...args) => {
    if (ports.now() > end) throw new Error('The press was given up, because it took over a minute.');
    return ports.store.put(...args);
  };
  return { ...ports, store: { ...ports.store, put } };
}

async function answer(ports: SlackPorts, request: Request, timeLeft: () => number): Promise<string> {
  const { 'x-slack-request-timestamp': timestamp = '', 'x-slack-signature': signature = '' } = request.headers;
  if (!timestamp || !signature) throw new Problem(401, "The request has no signature of Slack's.");
  const settings = await Promise.race([ports.slack(), after(timeLeft())]).catch((error) => {
    throw error instanceof DeliveryError ? new Problem(503, error.message) : error;
  });
  if (!settings) throw new Problem(503, "Slack's signing secret could not be read in time.");
  const { chat, signingSecret } = settings;
  const body = rawBody(request);
  if (!signingSecret) throw new Problem(401, 'No Slack signing secret is set, so no request can be checked.');
  if (!isSignedBySlack(signingSecret, body, timestamp, signature, ports.now()))
    throw new Problem(401, "The request is not signed with the app's signing secret, or is over five minutes off.");
  const press = parsed(pressSchema, parseJson(new URLSearchParams(bodyText(request)).get('payload') ?? ''), 'payload');

  const logged = (what: string) => (error: unknown) => ports.log.error(what, { error: messageOf(error) });
  const tell = async (text: string): Promise<void> =>
    press.channel &&
    chat?.postEphemeral(press.channel.id, press.user.id, textMessage(text)).catch(logged('Could not answer a press'));
  const deciding = handlePress(writingUntil(ports, ports.now() + MINUTE), press, signature).catch((error) => {
    if (!(error instanceof Problem)) throw error;
    return error.message.startsWith('Nothing was') ? error.message : `Nothing was changed. ${error.message}`;
  });
  const text = await Promise.race([deciding, after(timeLeft())]);
  if (text === undefined) deciding.then(tell, logged('A slow press failed'));
  await Promise.race([tell(text ?? UNDECIDED), after(Math.min(timeLeft(), TELL_WITHIN) + TELL_WITHIN)]);
  return text ?? UNDECIDED;
}

export const slack = (ports: SlackPorts, decideWithinMs = DECIDE_WITHIN): HttpHandler =>
  httpHandler(ports, async (request) => {
    // A cold start counts against the three seconds, but the work always gets half of its time.
    const waited = Math.min(Date.now() - (request.requestContext.timeEpoch ?? Date.now()), decideWithinMs / 2);
    const deadline = Date.now() + decideWithinMs - Math.max(waited, 0);
    return json(200, { text: await answer(ports, request, () => deadline - Date.now()) });
  });
