import { createHmac } from 'node:crypto';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { listening } from './processes';

export const BOT_TOKEN = 'xoxb-lab';
export const SIGNING_SECRET = 'lab-signing-secret';
export const CHANNELS = ['C0MAIN', 'C0PROD', 'C0RBAC'];

const within = (object, limit) =>
  typeof object?.text === 'string' && object.text.length >= 1 && object.text.length <= limit;
const isButton = ({ text, action_id, value = '', confirm }) =>
  within(text, 75) &&
  action_id.length <= 255 &&
  value.length <= 2000 &&
  (!confirm || (within(confirm.title, 100) && within(confirm.text, 300)));
const isMenu = ({ placeholder, options }) =>
  within(placeholder, 150) &&
  options.length <= 100 &&
  options.every(({ text, value }) => within(text, 75) && value.length <= 150);

/** The limits of Slack's Block Kit reference, for the blocks in use. */
const BLOCK_RULES = {
  header: ({ text }) => text.type === 'plain_text' && within(text, 150),
  section: ({ text }) => within(text, 3000),
  context: ({ elements }) => elements.length <= 10 && elements.every((each) => within(each, 3000)),
  actions: ({ block_id = '', elements }) =>
    block_id.length <= 255 &&
    elements.length >= 1 &&
    elements.length <= 25 &&
    elements.every((each) => (each.type === 'static_select' ? isMenu : isButton)(each)),
  rich_text: ({ elements }) => elements.every((part) => part.elements.every((each) => each.url || within(each, 4000))),
};

export function signed(payload, { secret = SIGNING_SECRET, at = Date.now() } = {}) {
  const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
  const timestamp = String(Math.floor(at / 1000));
  const signature = `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`;
  return {
    body,
    headers: {
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': signature,
      'content-type': 'application/x-www-form-urlencoded',
    },
  };
}

export const buttonsOf = (message) => message.blocks.find(({ type }) => type === 'actions')?.elements ?? [];

let presses = 0;

/** `choice` is the text of a menu's option. */
export function pressOf(message, action, user, choice) {
  const { block_id = 'Ab1' } = message.blocks.find(({ type }) => type === 'actions');
  const { action_id, value, options } = buttonsOf(message).find((button) => button.action_id === action);
  const selected_option = options?.find(({ text }) => text.text === choice);
  return {
    type: 'block_actions',
    user: { id: user },
    channel: { id: message.channel },
    actions: [{ action_id, block_id, value, selected_option, action_ts: `1.${++presses}` }],
  };
}

/** Slack's Web API on loopback, with its documented limits and errors. */
export async function startSlack(now = Date.now) {
  const slack = {
    messages: [],
    replies: [],
    ephemerals: [],
    calls: [],
    limited: 0,
    invalid: 0,
    token: BOT_TOKEN,
    mode: 'up',
    /** Answers, as `[status, body]`, that are given first. */
    script: [],
  };
  const recent = new Map();

  /** About a post a second in a channel, with short bursts unless it is `strict`, and 50 updates a minute. */
  function wait(method, channel) {
    const burst = slack.mode === 'strict' ? 1 : 3;
    const [key, most, window] = method === 'chat.postMessage' ? [channel, burst, burst * 1000] : [method, 50, 60_000];
    const times = (recent.get(key) ?? []).filter((time) => time > now() - window);
    recent.set(key, times.length < most ? [...times, now()] : times);
    return times.length < most ? 0 : Math.ceil((times[0] + window - now()) / 1000);
  }

  function answer(method, message) {
    const { channel, ts, thread_ts, blocks, text } = message;
    if (!CHANNELS.includes(channel)) return { error: 'channel_not_found' };
    // The limit on the whole is reported, and not documented.
    const isTooLong = blocks.length > 50 || text.length > 4000 || JSON.stringify(blocks).length > 11_000;
    if (isTooLong || !blocks.every((block) => BLOCK_RULES[block.type]?.(block))) {
      slack.invalid++;
      return { error: 'invalid_blocks' };
    }
    const parent = slack.messages.find((each) => each.channel === channel && each.ts === (ts ?? thread_ts));
    if (method === 'chat.update')
      return parent
        ? { ts: Object.assign(parent, message, { edits: parent.edits + 1 }).ts }
        : { error: 'message_not_found' };
    const posted = { ...message, ts: `1700000000.${String(slack.calls.length).padStart(6, '0')}`, edits: 0 };
    // A reply to a message that is gone lands in the channel.
    slack[method === 'chat.postEphemeral' ? 'ephemerals' : parent ? 'replies' : 'messages'].push(posted);
    return { channel, ts: posted.ts };
  }

  const server = createServer(async (request, response) => {
    const method = request.url.split('/').at(-1);
    const fields = Object.fromEntries(new URLSearchParams(await text(request)));
    slack.calls.push({ method, ...fields });
    if (slack.mode === 'hanging') return;
    const [status, body] = slack.script.shift() ?? [];
    if (status) return void response.writeHead(status).end(body);
    if (slack.mode === 'down') return void response.writeHead(503).end();
    const seconds = slack.mode === 'limiting' ? 30 : wait(method, fields.channel);
    response.setHeader('content-type', 'application/json');
    if (seconds > 0) {
      slack.limited++;
      return void response.writeHead(429, { 'retry-after': seconds }).end('{"ok":false,"error":"ratelimited"}');
    }
    const isKnown = request.headers.authorization === `Bearer ${slack.token}`;
    const result = isKnown
      ? answer(method, { ...fields, blocks: JSON.parse(fields.blocks ?? '[]') })
      : { error: 'invalid_auth' };
    response.end(JSON.stringify({ ok: !result.error, ...result }));
  });
  slack.url = `http://127.0.0.1:${await listening(server)}/api/`;
  slack.env = { SLACK_BOT_TOKEN: BOT_TOKEN, SLACK_SIGNING_SECRET: SIGNING_SECRET, SLACK_API_URL: slack.url };
  return slack;
}
