import type { Command } from 'commander';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { type ClientOptions, clientOf, remote } from '../client';
import { groupNote, incidentNote } from '../incident-note';
import { isFingerprint, lookUp } from '../look-up';
import { show } from '../output';

async function showIncident(id: string, options: ClientOptions): Promise<void> {
  const items = await lookUp(clientOf(options), id);
  if (isFingerprint(id)) show(options, { items }, () => groupNote(items));
  else show(options, items[0] as IncidentView, incidentNote);
}

export function addShowCommand(incident: Command): void {
  remote(incident, 'show <id>', 'show an incident, or with a fingerprint, the same fault in every cluster').action(
    showIncident,
  );
}
