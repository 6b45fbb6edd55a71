import type { Inspected, InspectRequest } from '../../engine/inspect/inspect';
import { refusedBy } from '../incident/assessment';
import type { Incident } from '../incident/incident';
import { scheduled } from '../incident/parts/schedule';
import { wouldStart } from '../incident/transitions/on-assessment';
import { transition } from '../incident/transitions/transition';
import type { CorePorts } from '../ports';
import type { Conditions } from './conditions';
import { inspectAndRule } from './inspect-and-rule';

/** Whether nobody is working on it, and nothing has gone wrong or been approved that a whole pass must see to. */
export const isUndisturbed = ({ state, work, abandoned, consent }: Incident): boolean =>
  state !== 'repairing' && work.is === 'idle' && !abandoned && consent.is !== 'granted';

/** The incident with its next recheck set, if an inspection that began at `inspectedAt` finds everything as it was. */
export async function ifUnchanged(
  ports: CorePorts,
  incident: Incident,
  conditions: Conditions,
  inspectedAt: number,
  inspect: (request: InspectRequest) => Promise<Inspected>,
): Promise<Incident | undefined> {
  const [{ pause }, now] = [conditions, ports.now()];
  const { assessment, handOvers } = await inspectAndRule({ ...conditions, incident, now }, inspect);
  const clearance = pause && refusedBy(pause);
  if (handOvers.length > 0 || (!pause && wouldStart(incident, assessment, now))) return undefined;
  const inspected = scheduled(incident, { isOutdated: undefined, inspectedAt });
  const next = transition(inspected, { type: 'assessed', assessment, clearance }, ports.now());
  const isSame = next.history === incident.history && next.plan?.hash === incident.plan?.hash;
  return isSame && assessment.verdict === 'fault' ? next : undefined;
}
