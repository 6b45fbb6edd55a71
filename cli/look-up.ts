import type { IncidentView } from '../shared/domain/queries/view-schema';
import { type Client, olderBackEnd } from './client';
import { Failure } from './failure';

export const isFingerprint = (id: string): boolean => /^[a-z0-9]{12}$/.test(id);

/** Fails if the back end is too old to say what its incidents wait for. */
export function demandNext(client: Client, items: { next?: unknown }[]): void {
  if (items.some(({ next }) => !next)) throw olderBackEnd(client.url);
}

/** The incident with an id, or all those with a fingerprint, by the name of their cluster. */
export async function lookUp(client: Client, id: string): Promise<IncidentView[]> {
  const group = isFingerprint(id)
    ? await client.list<IncidentView>('/v1/incidents', { fingerprint: id, ignored: true })
    : [await client.get<IncidentView>(`/v1/incidents/${encodeURIComponent(id)}`)];
  if (group.length === 0) throw new Failure('not-found', `No incident has the fingerprint ${id}.`);
  demandNext(client, group);
  return group.sort((a, b) => a.cluster.localeCompare(b.cluster));
}
