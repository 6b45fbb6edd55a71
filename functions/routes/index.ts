import { AUDIT_ROUTE } from './audit';
import { CLUSTER_ROUTES } from './clusters';
import { CREDENTIAL_ROUTES } from './credentials';
import { DEVICE_SIGN_IN_ROUTES } from './device-sign-in';
import { GROUP_ROUTES } from './groups';
import { INCIDENT_ROUTES } from './incidents';
import { METRICS_ROUTE } from './metrics';
import { OVERVIEW_ROUTES } from './overview';
import { PATCH_ROUTES } from './patches';
import { PAUSE_ROUTES } from './pauses';
import { POLICY_ROUTES } from './policy';
import { ROLLOUT_ROUTES } from './rollouts';
import type { Route } from './route';
import { SCAN_ROUTE } from './scans';
import { SIGN_IN_ROUTES } from './sign-in';
import { SINK_ROUTES } from './sinks';
import { SLACK_TEST_ROUTE } from './slack';
import { SNOOZE_ROUTES } from './snoozes';
import { TOKEN_ROUTES } from './tokens';

export const ROUTES: Route[] = [
  ...CLUSTER_ROUTES,
  ...INCIDENT_ROUTES,
  ...GROUP_ROUTES,
  ...SNOOZE_ROUTES,
  ...ROLLOUT_ROUTES,
  ...OVERVIEW_ROUTES,
  ...PATCH_ROUTES,
  ...CREDENTIAL_ROUTES,
  SCAN_ROUTE,
  ...POLICY_ROUTES,
  ...SIGN_IN_ROUTES,
  ...DEVICE_SIGN_IN_ROUTES,
  ...SINK_ROUTES,
  ...PAUSE_ROUTES,
  ...TOKEN_ROUTES,
  AUDIT_ROUTE,
  SLACK_TEST_ROUTE,
  METRICS_ROUTE,
];
