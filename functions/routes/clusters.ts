import * as z from 'zod';
import manifest from '../../package.json' with { type: 'json' };
import { authorize, type Caller, seesEverything } from '../../shared/domain/access/authorize';
import { FLEET } from '../../shared/domain/alerts/alert';
import { Problem } from '../../shared/domain/errors';
import { rotateAgentToken } from '../../shared/domain/fleet/agent-tokens';
import { agents } from '../../shared/domain/fleet/agents';
import { checkCluster } from '../../shared/domain/fleet/checkup';
import { type Cluster, clusterNamed, clusters, hasAgent, noSuchCluster } from '../../shared/domain/fleet/clusters';
import { enrol } from '../../shared/domain/fleet/enrolment';
import { DEFAULT_OVERLAP, rotateForwarderToken } from '../../shared/domain/fleet/forwarder-tokens';
import {
  failingSources,
  HEALTH_STATES,
  type Health,
  healths,
  problemsOf,
  stateOf,
} from '../../shared/domain/fleet/health';
import { pauses } from '../../shared/domain/fleet/pauses';
import { whyOutOfReach } from '../../shared/domain/fleet/reach';
import { amend, register } from '../../shared/domain/fleet/registration';
import {
  clusterNameSchema,
  labelsSchema,
  registrationSchema,
  tokenHashSchema,
} from '../../shared/domain/fleet/registration-schema';
import { SCAN_STATES, scanStatusOf } from '../../shared/domain/fleet/scan-status';
import { scans } from '../../shared/domain/fleet/scans';
import { consequencesOf } from '../../shared/domain/jobs/consequences';
import { removeCluster } from '../../shared/domain/jobs/removal';
import type { ClusterPorts } from '../../shared/domain/ports';
import { pauseViewOf, pauseViewSchema } from '../../shared/domain/queries/next-circumstances';
import { filteredPage, inOrderOfId } from '../../shared/domain/store/pages';
import { FIELD_FORMS } from '../../shared/findings/names';
import { knownSources, sourceStatusSchema } from '../../shared/findings/schema';
import { matchesLabels } from '../../shared/util/text';
import { DAY, iso, SECOND } from '../../shared/util/time';
import { flag, pageOf, paging, type Route, route, teamReadRoute, time, warnings } from './route';

const params = z.object({ name: clusterNameSchema });
const path = '/v1/clusters/{name}';
const mode = z.enum(['observe', 'enforce']);

const clusterViewSchema = z.object({
  name: z.string(),
  server: z.string().describe('Empty for a cluster with an agent, and for a team'),
  connection: z.enum(['direct', 'agent', 'local']),
  mode,
  agentOnlyObserves: z
    .boolean()
    .optional()
    .describe("If so, its agent's limits let nothing be written, whatever its mode"),
  labels: z.record(z.string(), z.string()),
  namespace: z.string().optional(),
  authentication: z.enum(['token', 'eks', 'kubeconfig', 'agent']),
  backendVersion: z.string(),
  agent: z
    .object({
      version: z.string(),
      heardAt: time,
      repairs: z.array(z.string()).describe('Those that it knows'),
      limits: z.string(),
    })
    .optional()
    .describe('Once it has asked for work'),
  tokenExpiresAt: time.optional(),
  paused: z.boolean().describe("By its own pause, or the fleet's"),
  hasOwnPause: z.boolean(),
  pause: pauseViewSchema.optional().describe("Its own pause, or else the fleet's"),
  uid: z.string().optional().describe('Of its kube-system namespace, to which its runs are pinned'),
  health: z.object({ state: z.enum(HEALTH_STATES), problems: z.array(z.string()) }),
  forwarder: z.object({
    state: z.enum(['unheard', 'ok', 'blind', 'silent']),
    version: z.string().optional(),
    heardAt: time.optional(),
    sources: z.array(sourceStatusSchema),
    dropped: z.int(),
    skipped: z.int(),
  }),
  scan: z.object({
    state: z.enum(SCAN_STATES),
    finishedAt: time.optional().describe('Of the last scheduled scan that finished'),
    problems: z.array(z.string()).describe('Why it fails, and what it could not read or left out. Empty for a team'),
  }),
  createdAt: time,
});

export type ClusterView = z.infer<typeof clusterViewSchema>;

export function healthView(ports: ClusterPorts, cluster: Cluster, health: Health | undefined): ClusterView['health'] {
  const outOfReach = whyOutOfReach(ports, cluster);
  if (outOfReach) return { state: 'unreachable', problems: [outOfReach] };
  const problems = health ? problemsOf(health) : [];
  return {
    state: stateOf(health),
    problems: problems.map(({ summary, advice }) => `${summary} ${advice}`),
  };
}

async function viewOf(ports: ClusterPorts, cluster: Cluster): Promise<ClusterView> {
  const { name, server, labels, namespace, uid, access, createdAt } = cluster;
  const [health, scan, agent, ...paused] = await Promise.all([
    healths.get(ports, name),
    scans.get(ports, name),
    hasAgent(cluster) ? agents.get(ports, name) : undefined,
    pauses.get(ports, name),
    pauses.get(ports, FLEET),
  ]);
  const { heardAt, silentAt = 0, alerts = false, sources = [], dropped = 0, skipped = 0 } = health ?? {};
  const watching = failingSources(sources).length > 0 ? 'blind' : 'ok';
  const state = !heardAt ? 'unheard' : alerts && silentAt < ports.now() ? 'silent' : watching;
  return {
    ...{ name, server, labels, namespace, uid },
    mode: cluster.mode,
    agentOnlyObserves: agent?.hello?.limits.onlyObserves,
    health: healthView(ports, cluster, health),
    connection: hasAgent(cluster) ? 'agent' : access ? 'direct' : 'local',
    authentication: hasAgent(cluster) ? 'agent' : (access?.kind ?? 'kubeconfig'),
    backendVersion: manifest.version,
    agent: agent?.hello && { ...agent.hello, limits: agent.hello.limits.summary, heardAt: iso(agent.heardAt ?? 0) },
    tokenExpiresAt: access?.expiresAt ? iso(access.expiresAt) : undefined,
    paused: paused.some(Boolean),
    hasOwnPause: paused[0] !== undefined,
    pause: paused.flatMap((pause) => (pause ? pauseViewOf(pause) : []))[0],
    forwarder: {
      state,
      version: health?.version,
      heardAt: heardAt ? iso(heardAt) : undefined,
      sources: knownSources(sources),
      dropped,
      skipped,
    },
    scan: { ...scanStatusOf(scan), finishedAt: scan?.report && iso(scan.report.at) },
    createdAt: iso(createdAt),
  };
}

/** A team learns whether its cluster is well, but not how it is reached, or what is wrong in other namespaces. */
async function viewFor(ports: ClusterPorts, caller: Caller, cluster: Cluster): Promise<ClusterView> {
  const view = await viewOf(ports, cluster);
  if (seesEverything(caller)) return view;
  const { health, forwarder, scan } = view;
  const hidden = { server: '', uid: undefined, namespace: undefined, agent: undefined, tokenExpiresAt: undefined };
  return {
    ...view,
    ...hidden,
    pause: view.pause?.isFleetWide ? { ...view.pause, reason: undefined } : view.pause,
    health: { ...health, problems: [] },
    forwarder: { ...forwarder, sources: [] },
    scan: { ...scan, problems: [] },
  };
}

export const CLUSTER_ROUTES: Route[] = [
  route({
    method: 'PUT',
    path,
    scope: 'register',
    enrols: true,
    summary: 'Register or update a cluster. A direct one is probed first. A repeat changes nothing',
    params,
    body: registrationSchema,
    response: clusterViewSchema.extend({
      created: z.boolean(),
      warnings,
      clusterToken: z.string().optional().describe('Shown only this once'),
      agentToken: z.string().optional().describe('Shown only when the cluster first gets an agent'),
    }),
    statuses: [200, 201],
    statusOf: ({ created }) => (created ? 201 : 200),
    async handle({ ports, by, caller: { enrolment }, params: { name }, body }) {
      const { cluster, warnings, ...rest } = await (enrolment
        ? enrol(ports, name, body, enrolment, by)
        : register(ports, name, body, by));
      return { ...(await viewOf(ports, cluster)), ...rest, warnings: warnings?.length ? warnings : undefined };
    },
  }),
  teamReadRoute({
    path: '/v1/clusters',
    summary: 'List clusters',
    query: z.strictObject({
      ...paging,
      mode: mode.optional(),
      label: z
        .string()
        .regex(/^[^=,]+=[^,]*(?:,[^=,]+=[^,]*)*$/, 'must be key=value')
        .optional(),
    }),
    response: pageOf(clusterViewSchema),
    async handle({ ports, caller, query }) {
      const labels = query.label?.split(',').map((label) => label.split('=')) ?? [];
      const isWanted = (cluster: Cluster): boolean =>
        authorize(caller, 'read', { cluster }) === 'allowed' &&
        cluster.mode === (query.mode ?? cluster.mode) &&
        labels.every(([key = '', value = '']) => matchesLabels({ [key]: value }, cluster.labels));
      const source = inOrderOfId(ports, clusters, ({ name }) => name);
      const { items, next } = await filteredPage(source, query, isWanted);
      return { items: await Promise.all(items.map((cluster) => viewFor(ports, caller, cluster))), next };
    },
  }),
  teamReadRoute({
    path,
    summary: 'Show a cluster. Its credentials are never returned',
    params,
    response: clusterViewSchema,
    async handle({ ports, caller, params }) {
      const cluster = await clusterNamed(ports, params.name);
      if (authorize(caller, 'read', { cluster }) !== 'allowed') throw noSuchCluster(params.name);
      return viewFor(ports, caller, cluster);
    },
  }),
  route({
    method: 'PATCH',
    path,
    scope: 'register',
    summary: "Change a cluster's mode or labels, and nothing else",
    params,
    body: z.strictObject({ mode: mode.optional(), labels: labelsSchema.optional() }),
    response: clusterViewSchema.extend({ warnings }),
    async handle({ ports, by, params: { name }, body }) {
      const warnings = body.mode === 'observe' ? await consequencesOf(ports, 'observe', name) : undefined;
      return { ...(await viewOf(ports, await amend(ports, name, body, by))), warnings };
    },
  }),
  route({
    method: 'DELETE',
    path,
    scope: 'register',
    summary: 'Forget a cluster, and list what fleetmend leaves in it',
    params,
    query: z.strictObject({
      force: flag.describe('Even while a run is under way'),
      wait: flag.describe('Remove nothing until its agent has listed what is left'),
    }),
    response: z.object({
      left: z.array(z.string()),
      problems: z.array(z.string()),
      warnings,
      pending: z
        .boolean()
        .optional()
        .describe('Set with wait if nothing was removed, because the agent has not answered yet. Ask again'),
    }),
    async handle({ ports, by, params: { name }, query }) {
      const warnings = await consequencesOf(ports, 'remove', name);
      return { ...(await removeCluster(ports, name, { ...query, by })), warnings };
    },
  }),
  route({
    method: 'GET',
    path: `${path}/check`,
    scope: 'read',
    summary: 'Say what is unreachable or not permitted',
    params,
    query: z.strictObject({ namespace: z.string().regex(FIELD_FORMS.namespace).optional() }),
    response: z.object({
      items: z.array(z.object({ name: z.string(), status: z.enum(['ok', 'off', 'failed']), detail: z.string() })),
      pending: z.boolean().optional().describe('Set if the agent has not answered yet. Ask again'),
    }),
    handle: async ({ ports, params, query }) =>
      checkCluster(ports, await clusterNamed(ports, params.name), query.namespace),
  }),
  route({
    method: 'POST',
    path: `${path}/rotate`,
    scope: 'register',
    summary: "Replace the forwarder's token, or the agent's. Earlier ones work until the overlap ends",
    params,
    body: z.strictObject({
      overlapSeconds: z
        .int()
        .min(0)
        .max((30 * DAY) / SECOND)
        .default(DEFAULT_OVERLAP / SECOND),
      clusterTokenHash: tokenHashSchema.optional(),
      agent: z.boolean().default(false).describe("Replace the agent's token, and not the forwarder's"),
      agentTokenHash: tokenHashSchema.optional(),
    }),
    response: z.object({ clusterToken: z.string().optional(), agentToken: z.string().optional(), overlapEndsAt: time }),
    async handle({ ports, by, params, body: { overlapSeconds, clusterTokenHash, agent, agentTokenHash: hash } }) {
      const cluster = await clusterNamed(ports, params.name);
      const overlap = overlapSeconds * SECOND;
      if (agent || hash) {
        if (clusterTokenHash) throw new Problem(400, "Replace the forwarder's token and the agent's in two requests.");
        const agentToken = await rotateAgentToken(ports, cluster.name, { hash, overlap, by });
        return { agentToken, overlapEndsAt: iso(ports.now() + overlap) };
      }
      const { clusterToken, overlapEnds } = await rotateForwarderToken(ports, cluster, {
        overlap,
        clusterTokenHash,
        by,
      });
      return { clusterToken, overlapEndsAt: iso(overlapEnds) };
    },
  }),
];
