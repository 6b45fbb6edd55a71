import { ErrorCode, type KnownBlock, LogLevel, WebClient } from '@slack/web-api';
import { type Chat, ChatError, type ChatMessage } from '../domain/ports';
import { SECOND } from '../util/time';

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

function chatError(error: unknown): ChatError {
  const { code, retryAfter, data, message } = error as {
    code?: string;
    retryAfter?: number;
    data?: { error?: string };
    message: string;
  };
  if (code === ErrorCode.RateLimitedError)
    return new ChatError('passing', 'Slack asked for a wait.', (retryAfter ?? 1) * SECOND);
  if (code !== ErrorCode.PlatformError) return new ChatError('passing', `Slack did not answer well: ${message}`);
  // The SDK gives a page of HTML from a proxy as if it were one of Slack's codes.
  const reason = /^\w{1,60}$/.test(data?.error ?? '') ? (data?.error ?? '') : 'not one of its answers';
  const cause = CAUSES.find(([pattern]) => pattern.test(reason))?.[1];
  if (cause) return new ChatError('setup', `${cause} (${reason}).`);
  return new ChatError(DELETED.includes(reason) ? 'deleted' : 'passing', `Slack did not take it (${reason}).`);
}

async function tried<T>(request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (error) {
    throw chatError(error);
  }
}

const content = ({ text, blocks }: ChatMessage): { text: string; blocks: KnownBlock[]; parse: 'none' } => ({
  text,
  blocks: blocks as KnownBlock[],
  parse: 'none',
});

export function slackChat(token: string, slackApiUrl?: string): Chat {
  // Left alone, the SDK has no timeout and retries for half an hour. The store's due times do the retrying.
  const { chat } = new WebClient(token, {
    slackApiUrl,
    timeout: 6 * SECOND,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    logLevel: LogLevel.ERROR,
  });
  return {
    async post(channel, message, thread) {
      const base = { channel, ...content(message), mrkdwn: false, unfurl_links: false, unfurl_media: false };
      const reply = thread?.broadcast
        ? { ...base, thread_ts: thread.ts, reply_broadcast: true as const }
        : { ...base, thread_ts: thread?.ts };
      const posted = await tried(chat.postMessage(reply));
      return { channel: posted.channel ?? channel, ts: posted.ts ?? '' };
    },
    update: async (posted, message) => void (await tried(chat.update({ ...posted, ...content(message) }))),
    postEphemeral: async (channel, user, message) =>
      void (await tried(chat.postEphemeral({ channel, user, ...content(message) }))),
  };
}
