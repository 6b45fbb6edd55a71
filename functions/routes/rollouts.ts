import pMap from 'p-map';
import * as z from 'zod';
import { seesEverything } from '../../shared/domain/access/authorize';
import { Problem } from '../../shared/domain/errors';
import type { Incident } from '../../shared/domain/incident/incident';
import { VERBS } from '../../shared/domain/incident/refusals';
import type { CorePorts } from '../../shared/domain/ports';
import { statusDuring } from '../../shared/domain/queries/next';
import { summaryOf, summarySchema } from '../../shared/domain/queries/next-status';
import { accessTo, NOT_THE_TEAMS, type Viewer } from '../../shared/domain/queries/visibility';
import { type MemberStatus, progressOf, progressSchema } from '../../shared/domain/rollouts/progress';
import {
  isUnderWay,
  membersOf,
  PHASES,
  type Rollout,
  recordsOf,
  rollouts,
  stopRollout,
  turnsOf,
} from '../../shared/domain/rollouts/rollouts';
import { nameOfWave } from '../../shared/domain/rollouts/waves';
import { filteredPage, inOrderOfId, type Source } from '../../shared/domain/store/pages';
import { STATES } from '../../shared/domain/timeline/timeline';
import { plain } from '../../shared/util/text';
import { iso } from '../../shared/util/time';
import { pausesFor } from './circumstances';
import { comment, counts, fingerprint } from './filters';
import { flag, pageOf, paging, type Route, teamDecisionRoute, teamReadRoute, time, word } from './route';

export const rolloutViewSchema = z.object({
  id: z.string(),
  verb: z.enum([...VERBS, 'pull-request', 'snooze', 'unsnooze', 'recheck']),
  by: z.string(),
  at: time,
  phase: z.enum(PHASES).describe('It is done once it has handed out its decision, whatever comes of that'),
  next: progressSchema
    .optional()
    .describe('How it stands, by its incidents as they are now. Only when one rollout is shown'),
  reason: z.string().optional().describe('Why it halted, or what it waits for'),
  paused: z.boolean().describe('Whether it waits for a pause to end'),
  needsPerson: z.boolean().optional().describe('Set while it waits for a second approval in an earlier wave'),
  soakEndsAt: time.optional(),
  stoppedBy: z.string().optional(),
  mayStop: z.boolean().optional().describe('Whether this caller may. Only when one rollout is shown'),
  leftOut: z.array(z.string()).describe('Incidents that were rejected or undone, and must be approved one by one'),
  partial: z.array(z.string()).describe("Those of its incidents that need another person's approval too"),
  incidents: z.array(z.string()),
  waves: z
    .array(z.object({ name: z.string(), clusters: z.array(z.string()), states: counts, next: summarySchema }))
    .optional()
    .describe('In order. Only when one rollout is shown'),
});

export type RolloutView = z.infer<typeof rolloutViewSchema>;

/** With `visible`, it names no other incidents, and no cause that may lie among them. */
export function rolloutView(rollout: Rollout, visible?: Set<string>): RolloutView {
  const { at, soakEndsAt, paused = false, leftOut = [], partial = [], watched = [], reason, stoppedBy } = rollout;
  const isShown = (id: string): boolean => visible?.has(id) ?? true;
  const idsOf = (members: { id: string }[]): string[] => members.map(({ id }) => id).filter(isShown);
  const isWhole = [...membersOf(rollout), ...watched].every(({ id }) => isShown(id));
  const vaguely = isUnderWay(rollout)
    ? "It waits for clusters that are not your team's."
    : "It was halted. The cause may be in a cluster that is not your team's.";
  return {
    ...rollout,
    ...{ paused, waves: undefined, at: iso(at), soakEndsAt: soakEndsAt ? iso(soakEndsAt) : undefined },
    reason: isWhole || stoppedBy ? reason : reason && rollout.phase !== 'done' ? vaguely : undefined,
    leftOut: leftOut.filter(isShown),
    partial: idsOf(partial),
    incidents: idsOf(membersOf(rollout)),
  };
}

/** Nothing if the viewer sees none of its members. */
async function withProgress(ports: CorePorts, viewer: Viewer, rollout: Rollout): Promise<RolloutView | undefined> {
  const { leftOut = [], watched = [] } = rollout;
  const others = seesEverything(viewer) ? [] : [...watched, ...leftOut.map((id) => ({ id }))];
  const [members, more] = await Promise.all([recordsOf(ports, membersOf(rollout)), recordsOf(ports, others)]);
  const access = await accessTo(ports, viewer, [...members, ...more]);
  const records = [...members, ...more].filter((each) => access.verdict(each, 'read') === 'allowed');
  const mayStop = members.every((each) => access.verdict(each, 'approve') === 'allowed');
  const byId = new Map(records.map((each) => [each.id, each]));
  const view = rolloutView(rollout, seesEverything(viewer) ? undefined : new Set(byId.keys()));
  const pauseIn = await pausesFor(ports, viewer, records);
  const statusesOf = (some: Incident[]): MemberStatus[] =>
    some.map((each) => ({ cluster: each.cluster, code: statusDuring(pauseIn(each.cluster), each) }));
  const waves = [...new Set(turnsOf(rollout).map(({ wave }) => wave))].flatMap((wave) => {
    const its = turnsOf(rollout).flatMap((member) => (member.wave === wave ? (byId.get(member.id) ?? []) : []));
    if (its.length === 0) return [];
    const counted = STATES.map((state) => [state, its.filter((each) => each.state === state).length]);
    const states = Object.fromEntries(counted.filter(([, count]) => count));
    return {
      name: nameOfWave(rollout, { wave }),
      clusters: its.map(({ cluster }) => cluster),
      states,
      next: summaryOf(statusesOf(its)),
    };
  });
  const shownMembers = members.filter(({ id }) => byId.has(id));
  const next = progressOf({ ...rollout, reason: view.reason }, statusesOf(shownMembers), ports.now());
  return view.incidents.length > 0 ? { ...view, next, waves, mayStop } : undefined;
}

async function shown(ports: CorePorts, viewer: Viewer, id: string): Promise<RolloutView> {
  const rollout = await rollouts.get(ports, id);
  const view = rollout && (await withProgress(ports, viewer, rollout));
  if (!view) throw new Problem(404, `There is no rollout ${plain(id)}. "fleetmend rollout list" shows them.`);
  return view;
}

const params = z.object({ id: word });

export const ROLLOUT_ROUTES: Route[] = [
  teamReadRoute({
    path: '/v1/rollouts',
    summary: 'List the decisions on groups of the last 30 days',
    query: z.strictObject({
      ...paging,
      fingerprint: fingerprint.optional(),
      active: flag.describe('Only those that are under way'),
    }),
    response: pageOf(rolloutViewSchema),
    async handle({ ports, caller, query }) {
      const stored = inOrderOfId(ports, rollouts, ({ id }) => id, query.fingerprint);
      async function viewOf(rollout: Rollout | undefined): Promise<RolloutView | undefined> {
        if (!rollout || (query.active && !isUnderWay(rollout))) return undefined;
        const view = seesEverything(caller) ? rolloutView(rollout) : await withProgress(ports, caller, rollout);
        return view && { ...view, next: undefined, waves: undefined, mayStop: undefined };
      }
      // Before paging, so that the number of pages does not tell how many are hidden.
      const source: Source<RolloutView> = async (after, limit) => {
        const { items, next } = await stored(after, limit);
        const views = await pMap(items, async ({ cursor, record }) => ({ cursor, record: await viewOf(record) }), {
          concurrency: 5,
        });
        return { items: views, next };
      };
      return filteredPage(source, query, () => true);
    },
  }),
  teamReadRoute({
    path: '/v1/rollouts/{id}',
    summary: 'Follow a decision on a group',
    params,
    response: rolloutViewSchema,
    handle: ({ ports, caller, params }) => shown(ports, caller, params.id),
  }),
  teamDecisionRoute({
    path: '/v1/rollouts/{id}/stop',
    summary: 'Let it reach no more clusters. Repairs that have begun go on',
    params,
    body: z.strictObject({ reason: comment }),
    response: rolloutViewSchema,
    async handle({ ports, caller, by, params: { id }, body }) {
      if (!(await shown(ports, caller, id)).mayStop)
        throw new Problem(
          403,
          `You may not stop ${id}, because you may not decide on all that it reaches. ${NOT_THE_TEAMS}`,
        );
      await stopRollout(ports, id, by, body.reason);
      return shown(ports, caller, id);
    },
  }),
];
