import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { systemTool } from './debian';
import { eventually, freePort, listening, scratchFolder, start } from './processes';

export const WEBHOOK_SECRET = `whsec_${Buffer.from('the signing secret of the lab').toString('base64')}`;
export const ROUTING_KEY = 'R0UTINGKEY0123456789abcdef012345';

/**
 * A receiver on loopback. `take` answers a call as `[status, headers]`, or throws to refuse it with 400.
 * While `answer` is set, that is given instead, or with `hang`, nothing.
 */
async function startReceiver(path, take) {
  const receiver = { calls: [], refused: [], taken: [] };
  const server = createServer(async (request, response) => {
    const call = { url: request.url, headers: request.headers, raw: await text(request) };
    receiver.calls.push(call);
    let answer = typeof receiver.answer === 'function' ? receiver.answer(call) : receiver.answer;
    if (answer === 'hang') return;
    try {
      answer ??= request.url === path ? take(call, receiver) : [404];
    } catch (error) {
      receiver.refused.push(error.message);
      answer = [400];
    }
    // Some services quote what they were sent.
    response.writeHead(...answer).end(JSON.stringify(call));
  });
  receiver.url = `http://127.0.0.1:${await listening(server)}${path}`;
  return receiver;
}

function must(holds, what) {
  if (!holds) throw new Error(what);
}
const isText = (value, most) => typeof value === 'string' && value.length >= 1 && value.length <= most;

function limiter(now, most, window) {
  let times = [];
  return () => {
    times = times.filter((time) => time > now() - window);
    return times.length >= most || !times.push(now());
  };
}

/** It takes what the `standardwebhooks` package verifies. That reads the real clock, so a test's own is put in its place. */
export const startWebhook = (now) =>
  startReceiver('/hooks/fleetmend/', ({ raw, headers }, { taken }) => {
    const realNow = Date.now;
    const at = now?.() ?? realNow();
    Date.now = () => at;
    try {
      taken.push({ ...new Webhook(WEBHOOK_SECRET).verify(raw, headers), id: headers['webhook-id'] });
    } finally {
      Date.now = realNow;
    }
    return [204];
  });

/** Events API v2, with its documented limits. `pages` counts the alerts that it has opened. */
export async function startPagerDuty(now = Date.now) {
  const isLimited = limiter(now, 120, 60_000);
  const pagerDuty = await startReceiver('/v2/enqueue', ({ raw }, { taken, open }) => {
    if (isLimited()) return [429];
    const event = JSON.parse(raw);
    const { routing_key, event_action, dedup_key, payload, links = [] } = event;
    must(Buffer.byteLength(raw) <= 512 * 1024, 'too large');
    must(routing_key === ROUTING_KEY, 'Invalid routing key');
    must(['trigger', 'acknowledge', 'resolve'].includes(event_action) && isText(dedup_key, 255), 'action or key');
    if (event_action === 'trigger') {
      must(isText(payload.summary, 1024) && isText(payload.source, 1024), 'summary or source');
      must(['critical', 'error', 'warning', 'info'].includes(payload.severity), 'severity');
      must(Date.parse(payload.timestamp) > 0 && links.every(({ href }) => URL.canParse(href)), 'timestamp or links');
      if (!open.has(dedup_key)) pagerDuty.pages++;
      open.add(dedup_key);
    } else open.delete(dedup_key);
    taken.push(event);
    return [202];
  });
  return Object.assign(pagerDuty, { open: new Set(), pages: 0 });
}

/** A Workflow's webhook: four calls a second, 28 KB, and Adaptive Cards up to 1.4. `taken` has each card's lines. */
export function startTeams(now = Date.now) {
  const isLimited = limiter(now, 4, 1000);
  return startReceiver(
    '/workflows/1/triggers/manual/paths/invoke?api-version=1&sig=SIGNATURE',
    ({ raw }, { taken }) => {
      if (isLimited()) return [429];
      if (Buffer.byteLength(raw) > 28_000) return [413];
      const { type, attachments } = JSON.parse(raw);
      const [{ contentType, content: card }] = attachments;
      must(type === 'message' && contentType === 'application/vnd.microsoft.card.adaptive', 'not a card');
      must(card.type === 'AdaptiveCard' && Number(card.version) <= 1.4, 'version');
      must(
        card.body.every(
          (block) => block.type === 'RichTextBlock' && block.inlines.every((run) => run.type === 'TextRun'),
        ),
        'a block that is read as Markdown',
      );
      taken.push(card.body.map(({ inlines }) => inlines[0].text));
      return [202];
    },
  );
}

/** A cluster of two real Alertmanagers. `notified` has what they send on to a receiver of their own. */
export async function startAlertmanagers() {
  const receiver = await startReceiver('/', ({ raw }, { taken }) => taken.push(...JSON.parse(raw).alerts) && [200]);
  const peers = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const urls = await Promise.all(peers.map((own) => startAlertmanager(receiver, own, peers)));
  const ask = (path) => Promise.all(urls.map(async (url) => (await fetch(`${url}/api/v2/${path}`)).json()));
  await eventually(async () => (await ask('status')).every(({ cluster }) => cluster.peers.length === 2));
  return { urls, notified: receiver.taken, firing: async () => (await ask('alerts')).flat() };
}

async function startAlertmanager(receiver, own, peers) {
  const [folder, address] = [scratchFolder(), `127.0.0.1:${await freePort()}`];
  const config = {
    route: { receiver: 'lab', group_by: ['...'], group_wait: '0s', group_interval: '1s' },
    receivers: [{ name: 'lab', webhook_configs: [{ url: receiver.url, send_resolved: true }] }],
  };
  writeFileSync(join(folder, 'config.yml'), JSON.stringify(config));
  const process = await start(systemTool('alertmanager'), [
    `--config.file=${join(folder, 'config.yml')}`,
    `--storage.path=${folder}`,
    `--web.listen-address=${address}`,
    `--cluster.listen-address=${own}`,
    ...peers.map((peer) => `--cluster.peer=${peer}`),
    // The second member waits this long to hear whether the first has notified.
    '--cluster.peer-timeout=3s',
    '--cluster.settle-timeout=1s',
    '--cluster.reconnect-interval=1s',
  ]);
  const url = `http://${address}`;
  await process.until(async () => (await fetch(`${url}/-/ready`)).ok, 'it was ready');
  return url;
}

/** The samples of a scrape, by their names and labels as they are written. */
export const samplesIn = (scrape) =>
  Object.fromEntries([...scrape.matchAll(/^fleetmend_(\S+) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]));
