import type { CorePorts } from '../ports';
import type { Incident } from './incident';
import { incidents } from './stored';
import { type IncidentEvent, transition } from './transitions/transition';

/** Stores what an event makes of an incident, with no lease. Nothing if there is no such incident. */
export const applyEvent = (ports: CorePorts, id: string, event: IncidentEvent): Promise<Incident | undefined> =>
  incidents.update(ports, id, (current) => current && transition(current, event, ports.now()));
