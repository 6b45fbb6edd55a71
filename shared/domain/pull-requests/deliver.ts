import { LeaseLost } from '../../engine/errors';
import { messageOf, sentenceOf } from '../../util/errors';
import { backoff, HOUR, MINUTE, SECOND } from '../../util/time';
import type { AlertKey } from '../alerts/alert';
import { FLEET } from '../alerts/alert';
import { clear, raise } from '../alerts/raise';
import { ForgeError } from '../forge';
import type { Destination } from '../policy/git';
import { keyOfDestination, repositoryOf } from '../policy/git';
import { currentPolicy } from '../policy/stored';
import type { CorePorts, NotifyPorts } from '../ports';
import type { PullRequest } from './pull-request';
import { isDue, pullRequests } from './pull-request';
import type { Progress } from './turn';
import { membersOf, takeTurn, tell } from './turn';

/** Longer than a turn can take. */
const CLAIM = 2 * MINUTE;
/** Passing errors in a row before people are told. */
const QUIET_FAILURES = 3;
const LONGEST_RETRY = 5 * MINUTE;
const POLL = { least: 5 * SECOND, most: 10 * MINUTE };
const PAUSE = 30 * SECOND;

/** A pull request's id ends with its repository's key. */
const alertOf = (id: string): AlertKey => ({ name: 'git', cluster: FLEET, variant: id.split('-')[1] });

/** Policy no longer names its repository, so the forge is not called again. */
async function abandon(ports: CorePorts, id: string): Promise<Progress> {
  const members = (await membersOf(ports, id)).filter(({ pullRequest }) => pullRequest?.state !== 'merged');
  const problem = 'The policy no longer names its repository, so fleetmend has stopped following it.';
  await tell(ports, members, () => ({ state: 'refused', problem }));
  return members.length > 0 ? 'more' : 'done';
}

/** Returns when to try again. All pull requests in one repository share one alert. */
async function recordFailure(
  ports: CorePorts,
  destination: Destination,
  { id, failures }: PullRequest,
  error: unknown,
): Promise<number> {
  const { kind = 'passing', retryAfterMs = 0 } = error instanceof ForgeError ? error : {};
  const { name, url } = repositoryOf(destination);
  ports.log.error('A pull request failed, and will be tried again', { pullRequest: id, error: messageOf(error) });
  if (kind === 'setup' || failures + 1 >= QUIET_FAILURES || retryAfterMs > LONGEST_RETRY) {
    const summary = `Pull requests cannot be opened or followed in ${name} at ${url}.`;
    const advice = `${sentenceOf(error)} fleetmend keeps trying, and repairs are not held up.`;
    await raise(ports, alertOf(id), { summary, advice }, 2 * HOUR);
  }
  return ports.now() + Math.max(Math.min(retryAfterMs, HOUR), backoff(failures + 2, LONGEST_RETRY));
}

/** The work of a pull request that is due. */
export async function deliverPullRequest(ports: NotifyPorts, id: string): Promise<void> {
  let before: PullRequest | undefined;
  let record = await pullRequests.update(ports, id, (current) => {
    before = current && isDue(current, ports.now()) ? current : undefined;
    return before ? { ...before, claimedUntil: ports.now() + CLAIM, isOutdated: undefined } : current;
  });
  if (!before || !record) return;
  const claimed = record;
  const change = async (changes: (current: PullRequest) => Partial<PullRequest>): Promise<void> => {
    record = await pullRequests.update(ports, id, (current) => {
      if (!current || current.claimedUntil !== claimed.claimedUntil) throw new LeaseLost();
      return { ...current, ...changes(current) };
    });
  };
  // A worker that died may have taken news with it.
  const isOutdated = Boolean(before.isOutdated || before.claimedUntil);
  const destination = (await currentPolicy(ports)).git?.find((each) => id.endsWith(`-${keyOfDestination(each)}`));

  try {
    const progress = destination
      ? await takeTurn(
          {
            ...{ ports, destination, forge: await ports.forge(repositoryOf(destination)) },
            get record() {
              return record ?? claimed;
            },
            save: (changes) => change(() => changes),
          },
          isOutdated,
        )
      : await abandon(ports, id);
    if (claimed.failures > 0)
      await clear(
        ports,
        alertOf(id),
        destination ? 'The forge answers again.' : 'The policy no longer names this repository.',
      );
    const now = ports.now();
    await change(({ number, changedAt, isOutdated: hasNews }) => ({
      ...{ claimedUntil: undefined, failures: 0, isOutdated: hasNews || progress !== 'done' },
      changedAt: progress === 'more' ? now : changedAt,
      retryAt: progress === 'later' ? now + PAUSE : undefined,
      pollAt:
        number && destination
          ? now + Math.min(POLL.most, Math.max(POLL.least, Math.round((now - changedAt) / 4)))
          : undefined,
    }));
  } catch (error) {
    if (error instanceof LeaseLost) return;
    if (!destination) throw error;
    const retryAt = await recordFailure(ports, destination, claimed, error);
    await change((current) => ({
      claimedUntil: undefined,
      failures: current.failures + 1,
      retryAt,
      isOutdated: current.isOutdated || isOutdated,
    }));
  }
}
