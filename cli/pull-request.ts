import { setTimeout as sleep } from 'node:timers/promises';
import type { IncidentView } from '../shared/domain/queries/view-schema';
import { messageOf } from '../shared/util/errors';
import { type ClientOptions, clientOf } from './client';
import { errorViewOf } from './failure';
import { pullRequestLine, rejectionLine } from './incident-note';
import { isFingerprint, lookUp } from './look-up';
import { confirm, show, warn } from './output';
import { REQUEST_SPACING_MS, until } from './waiting';

/** The revision to send, if the person has been shown a rejection and means to lift it. */
async function revisionToLift(
  { rejections, revision }: IncidentView,
  { json }: ClientOptions,
): Promise<number | undefined> {
  const against = rejections.filter(({ againstFix }) => againstFix);
  for (const rejection of against) warn(`This pull request lifts an earlier rejection. ${rejectionLine(rejection)}`);
  if (against.length > 0 && !json) await confirm('Lift it?', 'Nothing was opened.');
  return against.length > 0 ? revision : undefined;
}

/** Asks for a pull request for an incident or a group, and fails unless each fix is then in Git. */
export async function openPullRequest(id: string, options: ClientOptions & { wait: boolean }): Promise<void> {
  const client = clientOf(options);
  const asked: string[] = [];
  const refusals: { id: string; error: unknown }[] = [];
  for (const incident of await lookUp(client, id)) {
    const revision = isFingerprint(id) ? undefined : await revisionToLift(incident, options);
    try {
      await Promise.all([
        client.post(`/v1/incidents/${incident.id}/pull-request`, { revision }),
        sleep(REQUEST_SPACING_MS),
      ]);
      asked.push(incident.id);
    } catch (error) {
      refusals.push({ id: incident.id, error });
    }
  }
  const fatal = asked.length === 0 ? refusals.pop() : undefined;
  for (const { error } of refusals) warn(messageOf(error));
  if (fatal) throw fatal.error;
  if (refusals.length > 0) process.exitCode = 1;
  const failed = refusals.map((each) => ({ id: each.id, error: errorViewOf(each.error) }));
  const isPending = ({ pullRequest }: IncidentView): boolean =>
    pullRequest?.state === 'pending' && !pullRequest.problem;
  const items = await until(
    async () => (await lookUp(client, id)).filter((each) => asked.includes(each.id)),
    (now) => !options.wait || !now.some(isPending),
  );
  const lines = items.flatMap(({ id, cluster, pullRequest }) =>
    pullRequest ? `The pull request for ${id} in ${cluster} is ${pullRequestLine(pullRequest)}` : [],
  );
  show(options, isFingerprint(id) ? { items, failed } : items[0], () => lines);
  if (options.wait && items.some(({ pullRequest }) => !['open', 'merged'].includes(pullRequest?.state ?? '')))
    process.exitCode = 1;
}
