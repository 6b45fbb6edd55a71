import { setImmediate } from 'node:timers/promises';
import { Interrupted } from '../../engine/errors';
import { inspect } from '../../engine/inspect/inspect';
import { readingAhead } from '../../engine/kube/read-ahead';
import { sharedReads } from '../../engine/kube/shared-reads';
import { renew } from '../../engine/patches/renew';
import { retire } from '../../engine/patches/retire';
import { review } from '../../engine/patches/review';
import type { Repair } from '../../engine/repairs/repair';
import { expireBackups, hasWritten, type RunContext, restoreDeletedSecret, runPlan } from '../../engine/steps/run-plan';
import { isLocal } from '../fleet/clusters';
import { type Reached, reach } from '../fleet/reach';
import type { ClusterPorts } from '../ports';
import { type Conditions, conditionsOf, digestOfConditions, mayWrite, whyNoUpkeep } from './conditions';
import type { Executor } from './executor';
import type { Lease } from './lease';

/** Runs the engine in this process, with the cluster's stored credentials. The incident is the journal. */
export function directExecutor(
  ports: ClusterPorts,
  lease: Lease,
  repair: Repair,
  conditions: Conditions,
  reached: Reached,
): Executor {
  let kube = lease.guard(reached.kube);
  const { secretSources } = conditions.policy;
  let { reads } = reached;

  async function checkConsent(isFirstWrite: boolean): Promise<void> {
    const [current] = await Promise.all([conditionsOf(ports, lease.incident), lease.refresh()]);
    const startedOn = isFirstWrite ? digestOfConditions(conditions) : undefined;
    if (!mayWrite(lease.incident, current, startedOn, ports.now())) throw new Interrupted();
  }

  async function checkUpkeep(): Promise<void> {
    const [current] = await Promise.all([conditionsOf(ports, lease.incident), lease.refresh()]);
    if (whyNoUpkeep(lease.incident, current)) throw new Interrupted();
  }

  function contextOf({ resumed, wasWritten } = { resumed: true, wasWritten: true }): RunContext {
    const { id, target, undoBy } = lease.incident;
    return {
      ...{ kube, target, resumed, incident: id, now: ports.now },
      isUndo: undoBy !== undefined,
      checkConsent: ({ done }) => checkConsent(!wasWritten && done === 0),
      journal: (run, changes, wrote) => lease.commit({ type: 'journalled', run, changes, wrote }),
    };
  }

  return {
    inspect: (request) =>
      inspect(repair, request.subject, request.evidence, {
        ...request,
        kube: reads.kube,
        now: ports.now(),
        asksChart: !isLocal(conditions.cluster),
      }),
    async stopSharing() {
      if (!reads.hasBorrowed()) return false;
      ({ reads } = await reach(ports, conditions.cluster));
      return true;
    },
    async readAhead({ steps: [first] }) {
      // The delete is conditional on this read, so a change that comes after it is still noticed.
      if (first?.op !== 'retypeSecret') return;
      kube = readingAhead(kube, [first.ref]);
      // SQLite blocks while it writes, so the request is sent first.
      await setImmediate();
    },
    hasWritten: async (run) => ({
      hasWritten: await hasWritten(run, contextOf()),
      writesSettleAt: lease.incident.writesSettleAt,
    }),
    carryOn: (run, how) => runPlan(run, contextOf(how), how.giveUp),
    restoreDeletedSecret: (run) => restoreDeletedSecret(run, contextOf()),
    expireBackups: (run) => expireBackups(run, contextOf()),
    review(runs) {
      const { target, inPlaceCheckAt: since = ports.now() } = lease.incident;
      return review(target, runs, { kube, lists: sharedReads(reached.kube, since, ports.now).kube, secretSources });
    },
    retire: (run) => retire(run, { ...contextOf(), checkConsent: checkUpkeep }),
    renew: (run) => renew(run, secretSources, { ...contextOf(), checkConsent: checkUpkeep }),
  };
}
