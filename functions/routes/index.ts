import { ADMIN_ROUTES } from './admin';
import { CLUSTER_ROUTES } from './clusters';
import { GROUP_ROUTES } from './groups';
import { INCIDENT_ROUTES } from './incidents';
import { PATCH_ROUTES } from './patches';
import type { Route } from './route';

export const ROUTES: Route[] = [
  ...CLUSTER_ROUTES,
  ...INCIDENT_ROUTES,
  ...GROUP_ROUTES,
  ...PATCH_ROUTES,
  ...ADMIN_ROUTES,
];
