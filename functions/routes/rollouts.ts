import * as z from 'zod';
import { seesEverything } from '../../shared/domain/access/authorize';
import { Problem } from '../../shared/domain/errors';
import { VERBS } from '../../shared/domain/incidents/decided';
import type { Incident } from '../../shared/domain/incidents/incident';
import type { Rollout } from '../../shared/domain/incidents/rollouts';
import { isUnderWay, PHASES, rollouts, stopRollout } from '../../shared/domain/incidents/rollouts';
import type { Viewer } from '../../shared/domain/incidents/visibility';
import { accessTo, NOT_THE_TEAMS, visibleAmong } from '../../shared/domain/incidents/visibility';
import { nameOfWave, recordsOf } from '../../shared/domain/incidents/waves';
import type { CorePorts } from '../../shared/domain/ports';
import { filteredPage, inOrderOfId } from '../../shared/domain/store/pages';
import { STATES } from '../../shared/domain/store/timeline';
import { plain } from '../../shared/util/text';
import { iso } from '../../shared/util/time';
import { comment, counts, fingerprint } from './filters';
import { flag, pageOf, paging, type Route, route, time, word } from './route';

export const rolloutViewSchema = z.object({
  id: z.string(),
  verb: z.enum([...VERBS, 'pull-request']),
  by: z.string(),
  at: time,
  phase: z.enum(PHASES),
  reason: z.string().optional().describe('Why it halted, or what it waits for'),
  paused: z.boolean().describe('Whether it waits for a pause to end'),
  soakEndsAt: time.optional(),
  stoppedBy: z.string().optional(),
  leftOut: z.array(z.string()).describe('Incidents that were rejected or undone, and must be approved one by one'),
  partial: z.array(z.string()).describe("Those of its incidents that need another person's approval too"),
  incidents: z.array(z.string()),
  waves: z
    .array(z.object({ name: z.string(), clusters: z.array(z.string()), states: counts }))
    .optional()
    .describe('In order. Only when one rollout is shown'),
});

export type RolloutView = z.infer<typeof rolloutViewSchema>;

const membersOf = ({ members, partial = [] }: Rollout): Rollout['members'] => [...members, ...partial];

/** With `visible`, it names no other incidents, and no cause that may lie among them. */
export function rolloutView(rollout: Rollout, visible?: Set<string>): RolloutView {
  const { at, soakEndsAt, paused = false, leftOut = [], partial = [], watched = [], reason, stoppedBy } = rollout;
  const isShown = (id: string): boolean => visible?.has(id) ?? true;
  const idsOf = (members: { id: string }[]): string[] => members.map(({ id }) => id).filter(isShown);
  const isWhole = [...membersOf(rollout), ...watched].every(({ id }) => isShown(id));
  const vaguely = isUnderWay(rollout)
    ? 'It waits for an earlier wave, or for a pause to end.'
    : 'It was halted, because a repair did not go well.';
  return {
    ...rollout,
    ...{ paused, waves: undefined, at: iso(at), soakEndsAt: soakEndsAt ? iso(soakEndsAt) : undefined },
    reason: isWhole || stoppedBy ? reason : reason && vaguely,
    leftOut: leftOut.filter(isShown),
    partial: idsOf(partial),
    incidents: idsOf(membersOf(rollout)),
  };
}

/** Nothing if the viewer sees none of its members. */
async function withProgress(ports: CorePorts, viewer: Viewer, rollout: Rollout): Promise<RolloutView | undefined> {
  const { leftOut = [], watched = [] } = rollout;
  const others = seesEverything(viewer) ? [] : [...watched, ...leftOut.map((id) => ({ id }))];
  const records = await visibleAmong(ports, viewer, await recordsOf(ports, [...membersOf(rollout), ...others]));
  const byId = new Map(records.map((each) => [each.id, each]));
  const view = rolloutView(rollout, seesEverything(viewer) ? undefined : new Set(byId.keys()));
  const waves = [...new Set(rollout.members.map(({ wave }) => wave))].flatMap((wave) => {
    const its = rollout.members.flatMap((member): Incident | [] => (member.wave === wave && byId.get(member.id)) || []);
    const states = STATES.map((state) => [state, its.filter((each) => each.state === state).length]).filter(
      ([, count]) => count,
    );
    return its.length > 0
      ? {
          name: nameOfWave(rollout, { wave }),
          clusters: its.map(({ cluster }) => cluster),
          states: Object.fromEntries(states),
        }
      : [];
  });
  return view.incidents.length > 0 ? { ...view, waves } : undefined;
}

async function shown(ports: CorePorts, viewer: Viewer, id: string): Promise<[Rollout, RolloutView]> {
  const rollout = await rollouts.get(ports, id);
  const view = rollout && (await withProgress(ports, viewer, rollout));
  if (!view) throw new Problem(404, `There is no rollout ${plain(id)}. "fleetmend rollout list" shows them.`);
  return [rollout, view];
}

const params = z.object({ id: word });

export const ROLLOUT_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/v1/rollouts',
    scope: 'read',
    forTeams: true,
    summary: 'List the decisions on groups of the last 30 days',
    query: z.strictObject({
      ...paging,
      fingerprint: fingerprint.optional(),
      active: flag.describe('Only those that are under way'),
    }),
    response: pageOf(rolloutViewSchema),
    async handle({ ports, caller, query }) {
      const source = inOrderOfId(ports, rollouts, ({ id }) => id, query.fingerprint);
      const { items, next } = await filteredPage(source, query, (each) => !query.active || isUnderWay(each));
      const views: RolloutView[] = [];
      for (const rollout of items) {
        const view = seesEverything(caller) ? rolloutView(rollout) : await withProgress(ports, caller, rollout);
        if (view) views.push({ ...view, waves: undefined });
      }
      return { items: views, next };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/rollouts/{id}',
    scope: 'read',
    forTeams: true,
    summary: 'Follow a decision on a group',
    params,
    response: rolloutViewSchema,
    handle: async ({ ports, caller, params }) => (await shown(ports, caller, params.id))[1],
  }),
  route({
    method: 'POST',
    path: '/v1/rollouts/{id}/stop',
    scope: 'approve',
    forTeams: true,
    summary: 'Let it reach no more clusters. Repairs that have begun go on',
    params,
    body: z.strictObject({ reason: comment }),
    response: rolloutViewSchema,
    async handle({ ports, caller, by, params: { id }, body }) {
      const [rollout] = await shown(ports, caller, id);
      const members = await recordsOf(ports, membersOf(rollout));
      const access = await accessTo(ports, caller, members);
      if (members.some((each) => access.verdict(each, 'approve') !== 'allowed'))
        throw new Problem(
          403,
          `You may not stop ${id}, because you may not decide on all that it reaches. ${NOT_THE_TEAMS}`,
        );
      await stopRollout(ports, id, by, body.reason);
      return (await shown(ports, caller, id))[1];
    },
  }),
];
