import { ADMIN_ROUTES } from './admin';
import { CLUSTER_ROUTES } from './clusters';
import { GROUP_ROUTES } from './groups';
import { INCIDENT_ROUTES } from './incidents';
import { METRICS_ROUTE } from './metrics';
import { OVERVIEW_ROUTES } from './overview';
import { PATCH_ROUTES } from './patches';
import { POLICY_ROUTES } from './policy';
import { ROLLOUT_ROUTES } from './rollouts';
import type { Route } from './route';
import { SIGN_IN_ROUTES } from './sign-in';
import { SINK_ROUTES } from './sinks';

export const ROUTES: Route[] = [
  ...CLUSTER_ROUTES,
  ...INCIDENT_ROUTES,
  ...GROUP_ROUTES,
  ...ROLLOUT_ROUTES,
  ...OVERVIEW_ROUTES,
  ...PATCH_ROUTES,
  ...POLICY_ROUTES,
  ...SIGN_IN_ROUTES,
  ...SINK_ROUTES,
  ...ADMIN_ROUTES,
  METRICS_ROUTE,
];
