import { randomId } from '../../util/text';
import { incidents, isWaiting } from '../incidents/incident';
import { indexRejection } from '../incidents/rejection-index';
import { transition } from '../incidents/transition';
import { channelFor } from '../notify/slack/threads';
import { currentPolicy } from '../policy/stored';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';

const STRIDE = 200;

/** A request to look again at every waiting incident, because policy, a mode or a pause has changed. */
interface Recheck {
  cluster?: string;
  /** Also those with a run, because the name has been removed or given to another cluster. */
  withRuns?: boolean;
  after?: string;
  dueAt: number;
}

export const rechecks = collection<Recheck>('rechecks', { due: ({ dueAt }) => ({ remediate: dueAt }) });

export async function requestRecheck(ports: CorePorts, cluster?: string, withRuns?: boolean): Promise<void> {
  await rechecks.create(ports, randomId(), { cluster, withRuns, dueAt: ports.now() });
}

export async function advanceRecheck(ports: CorePorts, id: string): Promise<void> {
  const recheck = await rechecks.get(ports, id);
  if (!recheck) return;
  const policy = await currentPolicy(ports);
  const { items, next } = await incidents.page(ports, { after: recheck.after, limit: STRIDE });
  for (const incident of items.filter(({ cluster }) => cluster === (recheck.cluster ?? cluster))) {
    await indexRejection(ports, incident);
    if (!isWaiting(incident) && !(recheck.withRuns && incident.runs.length > 0)) continue;
    const isRerouted =
      isWaiting(incident) && !incident.ignored && incident.channel !== (await channelFor(ports, policy, incident));
    await incidents.update(ports, incident.id, (current) => {
      const stirred = current && transition(current, { type: 'recheckRequested' }, ports.now());
      return stirred && isRerouted ? transition(stirred, { type: 'rerouted' }, ports.now()) : stirred;
    });
  }
  await rechecks.update(ports, id, (current) =>
    current && next ? { ...current, after: next, dueAt: ports.now() } : undefined,
  );
}
