import * as z from 'zod';
import { iso } from '../../util/time';
import { type Actor, type Permissions, seesEverything } from '../access/authorize';
import { FLEET } from '../alerts/alert';
import type { Pause } from '../fleet/pauses';
import type { ClusterFacts } from '../policy/match';
import type { Policy } from '../policy/schema';

/** What one caller may do about one incident. */
export interface Standing {
  actor: Actor;
  mayDecide: boolean;
  /** Whether they may lift the rejections that stand against its plan. */
  mayLiftRejections: boolean;
  /** The lasting fix may give more than the plan does, so a pull request is authorised separately. */
  mayAskForFix: boolean;
  /** Whether they may lift the rejections that stand against a pull request. */
  mayLiftRejectionsOfFix: boolean;
}

/** What bears on an incident's next step, and is not in its record. Whatever is left out is not taken into account. */
export interface Circumstances {
  now: number;
  /** The pause that holds in its cluster, as the caller may read it. It is null if there is known to be none. */
  pause?: Pause | null;
  /** It is null if the cluster has been removed. */
  cluster?: (ClusterFacts & { agentSince?: number }) | null;
  policy?: Policy;
  /** When the soak ends that its rollout is in. */
  soakEndsAt?: number;
  caller?: Standing;
}

export const pauseViewSchema = z.object({
  by: z.string(),
  at: z.iso.datetime(),
  reason: z.string().optional().describe("A team is not shown the reason for the whole fleet's pause"),
  isFleetWide: z.boolean(),
});

export type PauseView = z.infer<typeof pauseViewSchema>;

/** The reason for pausing the whole fleet may be about anything, such as a break-in, so teams are not told it. */
export const pauseShownTo = (viewer: Permissions, pause: Pause): Pause =>
  pause.cluster === FLEET && !seesEverything(viewer) ? { ...pause, reason: undefined } : pause;

export const pauseViewOf = ({ cluster, by, at, reason }: Pause): PauseView => ({
  by,
  at: iso(at),
  reason,
  isFleetWide: cluster === FLEET,
});
