import { clusters } from '../shared/domain/fleet/clusters';
import { renewCredentials } from '../shared/domain/fleet/credentials';
import { healths } from '../shared/domain/fleet/health';
import { checkHealth } from '../shared/domain/fleet/reach';
import { incidents } from '../shared/domain/incidents/incident';
import { reconcile } from '../shared/domain/incidents/reconcile';
import { advanceRollout, rollouts } from '../shared/domain/incidents/rollouts';
import type { ClusterPorts } from '../shared/domain/ports';
import { advanceRecheck, rechecks } from '../shared/domain/upkeep/recheck-walk';
import { type QueueHandler, queueHandler } from './queue';

export const remediate = (ports: ClusterPorts): QueueHandler =>
  queueHandler(
    ports,
    new Map([
      [incidents.name, (id: string) => reconcile(ports, id)],
      [rollouts.name, (id) => advanceRollout(ports, id)],
      [rechecks.name, (id) => advanceRecheck(ports, id)],
      [clusters.name, (id) => renewCredentials(ports, id)],
      [healths.name, (id) => checkHealth(ports, id)],
    ]),
  );
