import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { gateway } from '../../cli/host/gateway';
import { sqliteStore } from '../../shared/adapters/embedded/sqlite';
import { localSealer } from '../../shared/adapters/envelope';
import { connectForge } from '../../shared/adapters/forges/connect';
import { sinkPoster } from '../../shared/adapters/http/sinks';
import { connector } from '../../shared/adapters/kube/registered';
import { decideIncident } from '../../shared/domain/decisions/decisions';
import { clusters } from '../../shared/domain/fleet/clusters';
import { namespacesToOwn } from '../../shared/domain/policy/teams';
import { allIncidents, findIncident } from '../../shared/domain/queries/incidents';
import { redacted } from '../../shared/domain/queries/redaction';
import { describeReason } from '../../shared/domain/timeline/reasons';
import { collect } from '../../shared/engine/kube';
import { mapTexts } from '../../shared/engine/repairs/repair';
import { recognise } from '../../shared/findings/recognise';
import { textOf } from '../../shared/util/words';
import { agentNamespace, steppedAgent, THROUGH_AGENT } from './agent';
import { ADMIN_TOKEN, apiAt } from './fleetmend';
import { listening, onCleanup, sleep } from './processes';
import { handlersWithRoles } from './roles';
import { stagedNamespaces } from './stage';

let builtConsole;

export function gatewayEvent(method, url, body, headers = {}) {
  const [rawPath, query] = url.split('?');
  return {
    version: '2.0',
    rawPath,
    headers: { ...headers, cookie: undefined },
    cookies: headers.cookie?.split('; '),
    queryStringParameters: query && Object.fromEntries(new URLSearchParams(query)),
    requestContext: { http: { method, sourceIp: '127.0.0.1' } },
    body: Buffer.from(typeof body === 'string' ? body : (JSON.stringify(body) ?? '')).toString('base64'),
    isBase64Encoded: true,
  };
}

export const queueEvent = (...wakeUps) => ({
  Records: wakeUps.map((detail) => ({ messageId: randomUUID(), body: JSON.stringify({ detail }) })),
});

/** One control plane stands in for many clusters here. The product gives a cluster one name, so it is made to forget them. */
export async function forgetNames(store) {
  const { items } = await store.list('cluster-names', { limit: 1000 });
  for (const { id, version } of items) await store.remove({ collection: 'cluster-names', id }, version);
}

/** A name with no number in it may be a plain word too, so it counts only where a namespace would stand. */
const mentionOf = (name) =>
  /\d/.test(name)
    ? new RegExp(`(?<![\\w-])${name}(?![\\w-])`)
    : new RegExp(`(?:\\b(?:in|namespace) | -n |/namespaces/)${name}(?![\\w-]| [a-z])| ${name}/|\\.${name}\\.svc`);

/** Fails if a team that owns only the incident's namespaces would read the name of another. */
function checkMarks(incident) {
  const own = namespacesToOwn(incident);
  if (own.length === 0) return;
  const { reason, history, description, patch, pullRequest } = redacted(incident, (each) => own.includes(each));
  const texts = [patch?.neededBecause, patch?.problem, pullRequest?.problem].map(textOf);
  for (const each of [reason, ...history.map((change) => change.reason)])
    texts.push(describeReason({ ...each, comment: undefined }));
  mapTexts(description, (words) => texts.push(textOf(words)));
  for (const name of stagedNamespaces) {
    const leak = !own.includes(name) && texts.find((text) => text.includes(name) && mentionOf(name).test(text));
    if (leak) throw new Error(`A text names the namespace ${name}, and is not marked with "naming": ${leak}`);
  }
}

const withTexts = (part) =>
  part && {
    ...part,
    ...(part.problem && { problem: textOf(part.problem) }),
    ...(part.neededBecause && { neededBecause: textOf(part.neededBecause) }),
  };

/** A stored incident with its reasons and other texts as the sentences that people read. */
function withSentences(incident) {
  checkMarks(incident);
  return {
    ...incident,
    reason: describeReason(incident.reason),
    history: incident.history.map((change) => ({ ...change, reason: describeReason(change.reason) })),
    description: mapTexts(incident.description, textOf),
    patch: withTexts(incident.patch),
    pullRequest: withTexts(incident.pullRequest),
  };
}

/** The real handlers and store in this process, with a clock that a test moves and wake-ups that it delivers. */
export function workshop({ env = {}, ...changes } = {}) {
  let skipped = 0;
  let stoppedAt;
  const now = () => (stoppedAt ?? Date.now()) + skipped;
  const store = sqliteStore(':memory:', now);
  onCleanup(() => store.close());
  const wakeUps = [];
  const events = [];
  const logged = [];
  const record = (...entry) => void logged.push(entry);
  const ports = {
    store,
    now,
    bus: {
      wake: async (more) => void wakeUps.push(...more.filter(({ at }) => !at)),
      publish: async (more) => void events.push(...more),
    },
    log: { info: record, trace: record, error: record, count() {} },
    sealer: localSealer(Buffer.alloc(32, 7)),
    connect: connector(),
    slack: async () => ({}),
    forge: async (repository) => connectForge(repository, env),
    sinkCredential: async (variable) => env[variable],
    postToSink: sinkPoster({}),
    adminToken: async () => ADMIN_TOKEN,
    consoleFiles: () => (builtConsole ??= import('../../scripts/console').then(({ buildConsole }) => buildConsole())),
    identityProvider: async () => undefined,
    ...changes,
  };
  const freshHandlers = handlersWithRoles(ports);
  let handlers = freshHandlers();
  const tokens = new Map();
  const agents = new Map();
  const homes = new Map();
  let sources = [];
  let url;

  async function request(method, path, body, token = ADMIN_TOKEN) {
    // A fresh instance, as on Lambda, so that a quick test does not meet the rate limit.
    const handler = freshHandlers()[{ '/v1/findings': 'ingest', '/v1/agent': 'agent' }[path] ?? 'api'];
    const answering = handler(gatewayEvent(method, path, body, { authorization: `Bearer ${token}` }), {});
    // Some of these wait for an agent.
    if (['GET', 'DELETE'].includes(method))
      while (!(await Promise.race([answering, sleep(10)]))) await shop.stepAgents();
    const { statusCode: status, headers, body: answer } = await answering;
    return { status, headers, body: headers['content-type'].includes('json') ? JSON.parse(answer) : answer };
  }
  async function call(...args) {
    const { status, body } = await request(...args);
    if (status >= 300) throw new Error(`${status}: ${body.detail}`);
    return body;
  }

  const shop = {
    ...{ ports, wakeUps, events, logged, request, call, tokens, agents },
    get handlers() {
      return handlers;
    },
    skip(ms) {
      skipped += ms;
    },
    /** From here on only the test moves the clock, so that a slow machine sees the same times as a fast one. */
    stopClock() {
      stoppedAt = Date.now();
    },
    restart() {
      wakeUps.length = 0;
      handlers = freshHandlers();
      for (const agent of agents.values()) agent.restart();
    },
    async registerAgent(plane, name = 'lab', more = {}) {
      const { uid } = (await plane.admin.get('Namespace', undefined, 'kube-system')).metadata;
      await forgetNames(ports.store);
      const made = await call('PUT', `/v1/clusters/${name}`, { connection: 'agent', uid, mode: 'enforce', ...more });
      if (made.clusterToken) tokens.set(name, made.clusterToken);
      if (!homes.has(uid)) homes.set(uid, await agentNamespace(plane));
      const access = { server: plane.server, caCertificate: plane.ca, credentials: { token: plane.token } };
      const [token, namespace] = [made.agentToken ?? agents.get(name).token, homes.get(uid)];
      const agent = steppedAgent({
        connect: () => ports.connect(access),
        now: () => ports.now(),
        namespace,
        token,
        request,
      });
      agents.set(name, Object.assign(agent, { token, namespace, limits: { ...agent.limits, secretSources: sources } }));
      await agent.step();
      return made;
    },
    async stepAgents() {
      const answered = await Promise.all([...agents.values()].map((agent) => agent.step()));
      return answered.some(Boolean);
    },
    register: (...args) => (THROUGH_AGENT ? shop.registerAgent : shop.registerDirect)(...args),
    async registerDirect({ server, ca, token }, name = 'lab', more = {}) {
      await forgetNames(ports.store);
      const made = await call('PUT', `/v1/clusters/${name}`, {
        server,
        caCertificate: ca,
        credentials: { token },
        mode: 'enforce',
        ...more,
      });
      if (made.clusterToken) tokens.set(name, made.clusterToken);
      return made;
    },
    policy(policy) {
      // Where a suite runs both ways, the agent's limits allow whatever policy does.
      if (THROUGH_AGENT) sources = policy.secretSources ?? [];
      if (THROUGH_AGENT) for (const agent of agents.values()) agent.limits.secretSources = sources;
      return call('PUT', '/v1/policy', { graceSeconds: 0, ...policy });
    },
    /** Reports facts, or what the recognisers make of a text, as the forwarder would. */
    async report(what, origin, cluster = 'lab') {
      const found = typeof what === 'string' ? recognise(what) : [what].flat().map((fact) => ({ fact }));
      if (found.length === 0) throw new Error(`nothing is recognised in: ${what}`);
      const findings = found.map((each) => ({
        ...each,
        series: randomUUID(),
        total: 1,
        origin: { source: 'events', ...origin },
      }));
      const clusterUid = (await clusters.get(ports, cluster))?.uid;
      return call('POST', '/v1/findings', { version: 1, findings, clusterUid }, tokens.get(cluster));
    },
    async deliver() {
      const distinct = new Map(wakeUps.splice(0).map((wakeUp) => [JSON.stringify(wakeUp), wakeUp]));
      for (const wakeUp of distinct.values()) await handlers[wakeUp.worker](queueEvent(wakeUp), {});
    },
    /** Delivers, and lets agents answer, for as long as that leads to more. Nothing is swept. */
    async work() {
      do await shop.deliver();
      while ((await shop.stepAgents()) || wakeUps.length > 0);
    },
    /** Sweeps and delivers until nothing is due, optionally after moving the clock. */
    async settle(ms = 0) {
      skipped += ms;
      for (let round = 0; round < 200; round++) {
        const hasAnswered = await shop.stepAgents();
        const sweptAt = now();
        await handlers.sweep({}, {});
        if (wakeUps.length === 0 && !hasAnswered) {
          // Denials are given a moment to settle.
          const waits = (await shop.all()).map(({ schedule: { requestedAt = 0 } }) => requestedAt - sweptAt);
          if (!waits.some((wait) => wait > 0)) return;
          skipped += Math.max(...waits);
        }
        await shop.deliver();
      }
      throw new Error('the work never ends');
    },
    /** Settles, and then moves the clock on for as long as messages wait only for their receiver's pace. */
    async quieten() {
      for (let round = 0, isBusy = true; round < 3 || isBusy; round++) {
        await shop.settle(round < 3 ? 3000 : 1000);
        const soon = await ports.store.due('urgent', now() + 1000, 100);
        isBusy = round < 500 && soon.some(({ collection }) => collection.endsWith('-lines'));
      }
    },
    /** Stored records, but for those that handed their reports on, and alerts about silence: no forwarder beats here. */
    async all() {
      const isKept = ({ repair, state, movedTo }) => repair !== 'silent-cluster' && !(movedTo && state === 'resolved');
      return (await collect(allIncidents(ports, {}), isKept)).map(withSentences);
    },
    /** Sends a heartbeat of each cluster's forwarder. */
    async beat(clusters = [...tokens.keys()]) {
      const heartbeat = { intervalSeconds: 3600, sources: [], dropped: 0 };
      for (const name of clusters)
        await call('POST', '/v1/findings', { version: 1, findings: [], heartbeat }, tokens.get(name));
    },
    /** Incidents as the API lists them, alerts about silence aside. */
    async listed(query = '') {
      const { items } = await call('GET', `/v1/incidents?limit=200&${query}`);
      return items.filter(({ repair }) => repair !== 'silent-cluster');
    },
    show: ({ id }) => call('GET', `/v1/incidents/${id}`),
    /** Puts these handlers on a port, and gives its URL. */
    async serve() {
      url ??= `http://127.0.0.1:${await listening(createServer(gateway(handlers)))}`;
      return url;
    },
    /** Runs the real command line against these handlers, which work meanwhile. */
    async cli(...args) {
      const running = apiAt(await shop.serve()).cli(...args);
      while (!(await Promise.race([running, sleep(50)]))) await shop.settle();
      return running;
    },
    async only(repair) {
      const found = (await shop.all()).filter((each) => !repair || each.repair === repair);
      if (found.length !== 1)
        throw new Error(`expected one incident, and there are: ${found.map((each) => each.description.summary)}`);
      return found[0];
    },
    /** Reports a fault, lets everything happen, and returns the one incident. */
    async handle(what, origin) {
      await shop.report(what, origin);
      await shop.settle();
      return shop.only();
    },
    async decide(verb, { id, plan }) {
      await decideIncident(ports, id, { verb, by: 'tester', planHash: plan?.hash });
      await shop.settle();
      return withSentences(await findIncident(ports, id));
    },
  };
  return shop;
}

export async function workshopOn(plane, policy = {}, changes = {}) {
  const shop = workshop(changes);
  await shop.register(plane);
  await shop.policy(policy);
  await shop.settle();
  return shop;
}

export const AUTO = { rules: [{ action: 'auto' }] };
