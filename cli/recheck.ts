import { setTimeout as sleep } from 'node:timers/promises';
import { type ClientOptions, clientOf } from './client';
import { isFingerprint, lookUp } from './look-up';
import { show, warn } from './output';
import { stateLine } from './status-words';
import { giveUpWaiting, REQUEST_SPACING_MS, settled } from './waiting';

/** Has an incident or a group confirmed now, and says how things stand. It fails if a cluster could not be looked at. */
export async function recheck(id: string, options: ClientOptions & { wait: boolean }): Promise<void> {
  const client = clientOf(options);
  for (const each of await lookUp(client, id))
    await Promise.all([client.post(`/v1/incidents/${each.id}/recheck`), sleep(REQUEST_SPACING_MS)]);
  const after = await settled(() => lookUp(client, id), options);
  show(options, isFingerprint(id) ? { items: after } : after[0], () => after.map(stateLine));
  if (!options.wait) return;
  const unseen = after.filter(({ recheckProblem }) => recheckProblem);
  for (const each of unseen) warn(`${each.id} could not be confirmed. ${each.recheckProblem}`);
  if (unseen.length > 0) process.exitCode = 1;
  else if (after.some(({ busy }) => busy)) giveUpWaiting(`fleetmend incident show ${id}`);
}
