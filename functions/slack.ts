import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../shared/domain/errors';
import { textMessage } from '../shared/domain/notify/slack/message';
import { handlePress, isSignedBySlack, pressSchema } from '../shared/domain/notify/slack/press';
import type { SlackPorts } from '../shared/domain/ports';
import { messageOf } from '../shared/util/errors';
import { type HttpHandler, httpHandler, json, parsed, parseJson, rawBody } from './http';

/** Slack wants its answer within three seconds, whether or not its own API is quick. */
const EPHEMERAL_WAIT_MS = 1200;

export const slack = (ports: SlackPorts): HttpHandler =>
  httpHandler(ports, async (request) => {
    const { chat, signingSecret } = await ports.slack();
    if (!signingSecret) throw new Problem(503, 'No Slack signing secret is set.');
    const body = rawBody(request);
    const { 'x-slack-request-timestamp': timestamp = '', 'x-slack-signature': signature = '' } = request.headers;
    if (!isSignedBySlack(signingSecret, body, timestamp, signature, ports.now())) {
      throw new Problem(401, "The request is not signed with the app's signing secret, or is over five minutes off.");
    }
    const press = parsed(pressSchema, parseJson(new URLSearchParams(body.toString()).get('payload') ?? ''), 'payload');
    const text = await handlePress(ports, press, signature).catch((error) => {
      if (!(error instanceof Problem)) throw error;
      return error.message.startsWith('Nothing was') ? error.message : `Nothing was changed. ${error.message}`;
    });
    const told =
      press.channel &&
      chat
        ?.postEphemeral(press.channel.id, press.user.id, textMessage(text))
        .catch((error) => ports.log.error('Could not answer a press', { error: messageOf(error) }));
    await Promise.race([told, sleep(EPHEMERAL_WAIT_MS, undefined, { ref: false })]);
    return json(200, { text });
  });
