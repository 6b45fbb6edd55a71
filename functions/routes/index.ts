import { ADMIN_ROUTES } from './admin';
import { CLUSTER_ROUTES } from './clusters';
import { GROUP_ROUTES } from './groups';
import { INCIDENT_ROUTES } from './incidents';
import type { Route } from './route';

export const ROUTES: Route[] = [...CLUSTER_ROUTES, ...INCIDENT_ROUTES, ...GROUP_ROUTES, ...ADMIN_ROUTES];
