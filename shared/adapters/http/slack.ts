import * as z from 'zod';
import { DeliveryError } from '../../domain/errors';
import type { Chat } from '../../domain/ports';
import { sentenceOf } from '../../util/errors';
import { SECOND } from '../../util/time';
import { type JsonAnswer, jsonClient, retryAfterOf, searchParamsOf } from './json-http';

const DELETED = ['message_not_found', 'thread_not_found', 'cant_update_message', 'edit_window_closed'];
/** What only a person can put right. Any other error may pass. */
const CAUSES: [RegExp, string][] = [
  [
    /^(?:invalid_auth|not_authed|account_inactive|token_\w+|not_allowed_token_type)$/,
    'The bot token is wrong or revoked',
  ],
  [/channel_not_found/, 'There is no such channel, or it is private and the app is not in it'],
  [/not_in_channel/, 'The app is not in the channel; invite it'],
  [/is_archived/, 'The channel is archived'],
  [/missing_scope/, 'The app lacks the scope chat:write'],
  [
    /^restricted_action|access_denied|no_permission|access_not_granted/,
    "The workspace's settings do not let the app post there",
  ],
];

const answerSchema = z.object({
  ok: z.boolean(),
  error: z
    .string()
    .regex(/^\w{1,60}$/)
    .optional(),
  channel: z.string().optional(),
  ts: z.string().optional(),
});

function resultOf(answer: JsonAnswer): z.infer<typeof answerSchema> {
  const { status, body } = answer;
  if (status === 429) throw new DeliveryError('limited', 'Slack asked for a wait.', retryAfterOf(answer) ?? SECOND);
  const { data } = answerSchema.safeParse(body);
  if (status !== 200 || !data) throw new DeliveryError('passing', `Slack answered ${status}, and not as its API does.`);
  if (data.ok) return data;
  const { error: reason = 'no reason given' } = data;
  const cause = CAUSES.find(([pattern]) => pattern.test(reason))?.[1];
  if (cause) throw new DeliveryError('setup', `${cause} (${reason}).`);
  throw new DeliveryError(DELETED.includes(reason) ? 'gone' : 'passing', `Slack did not take it (${reason}).`);
}

/** Not Slack's SDK, which heeds no proxy, and would have its retries and its lack of a timeout switched off. */
export function slackChat(token: string, apiUrl?: string): Chat {
  const settings = { env: process.env, timeoutMs: 6 * SECOND, caSetting: 'NODE_EXTRA_CA_CERTS' };
  const send = jsonClient(apiUrl || 'https://slack.com/api', settings);

  async function call(method: string, fields: object): Promise<z.infer<typeof answerSchema>> {
    const body = searchParamsOf({ ...fields, parse: 'none' });
    const headers = { authorization: `Bearer ${token}` };
    const answer = await send({ method: 'POST', path: `/chat.${method}`, headers, body }).catch((error) => {
      throw new DeliveryError('passing', `Slack cannot be reached: ${sentenceOf(error)}`);
    });
    return resultOf(answer);
  }

  return {
    async post(channel, message, thread) {
      const posted = await call('postMessage', {
        ...{ channel, ...message, mrkdwn: false, unfurl_links: false, unfurl_media: false },
        ...{ thread_ts: thread?.ts, reply_broadcast: thread?.broadcast || undefined },
      });
      return { channel: posted.channel ?? channel, ts: posted.ts ?? '' };
    },
    update: async (posted, message) => void (await call('update', { ...posted, ...message })),
    postEphemeral: async (channel, user, message) => void (await call('postEphemeral', { channel, user, ...message })),
  };
}
