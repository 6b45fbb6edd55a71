import { LeaseLost } from '../../engine/errors';
import { messageOf, sentenceOf } from '../../util/errors';
import { MINUTE, SECOND } from '../../util/time';
import { fromOutside, joined } from '../../util/words';
import { type AlertKey, FLEET } from '../alerts/alert';
import { countFailure, endFailures, type Patience, pauseAfter } from '../alerts/failed-delivery';
import { DeliveryError } from '../errors';
import { readPauses } from '../fleet/pauses';
import { keyOfDestination, repositoryOf } from '../policy/git';
import { currentPolicy } from '../policy/stored';
import type { CorePorts, NotifyPorts } from '../ports';
import { type Claiming, claimField, type Held, whileClaimed } from '../store/claim';
import { takeTurn } from './follow';
import { isPending, membersOf, tell } from './members';
import { isDue, type PullRequest, pullRequests } from './pull-request';
import type { Progress } from './turn';
import { PAUSE_CHECK_MS } from './waiting';

const CLAIMING: Claiming<PullRequest> = {
  ...claimField(),
  records: pullRequests,
  lastsMs: 2 * MINUTE,
  take: (record, now) => (isDue(record, now) ? { ...record, isOutdated: undefined, pause: undefined } : undefined),
};
const QUIET_FAILURES = 3;
const PATIENCE: Patience = {
  pauseMs: { first: 2 * SECOND, longest: 5 * MINUTE },
  alertAfter: { failures: QUIET_FAILURES, limitedMs: 5 * MINUTE },
};
const POLL = { least: 5 * SECOND, most: 10 * MINUTE };
const SHORT_WAIT = 30 * SECOND;

const nextPoll = (changedAt: number, now: number): number =>
  now + Math.min(POLL.most, Math.max(POLL.least, Math.round((now - changedAt) / 4)));

/** All pull requests in one repository share one alert. A pull request's id ends with its repository's key. */
const alertOfForge = (id: string): AlertKey => ({ name: 'git', cluster: FLEET, variant: id.split('-')[1] });

/** Policy no longer names its repository, so the forge is not called again. */
async function abandon(ports: CorePorts, id: string): Promise<Progress> {
  const members = (await membersOf(ports, id)).filter(({ pullRequest }) => pullRequest?.state !== 'merged');
  const problem = 'The policy no longer names its repository, so fleetmend has stopped following it.';
  await tell(ports, members, () => ({ state: 'refused', problem }));
  return members.length > 0 ? 'more' : 'done';
}

/** Tells the incidents that have no pull request yet why that is. */
async function tellOfFailure(ports: CorePorts, id: string, error: DeliveryError): Promise<void> {
  const untold = (await membersOf(ports, id)).filter((each) => isPending(each) && !each.pullRequest?.problem);
  const problem = joined('A call to the forge failed, and fleetmend keeps trying.', fromOutside(sentenceOf(error)));
  await tell(ports, untold, () => ({ state: 'pending', problem }));
}

async function work(ports: NotifyPorts, held: Held<PullRequest>): Promise<void> {
  const { before } = held;
  const { id } = before;
  const finish = (changes: (current: PullRequest) => Partial<PullRequest>): Promise<void> =>
    held.save((current) => ({ ...current, ...changes(current), claim: undefined }));
  // After a crash, sync again.
  const hasNews = Boolean(before.isOutdated || before.claim);
  const { pause, pollAt = 0 } = before;
  if (pause && !hasNews && pollAt > ports.now() && (await readPauses(ports))(pause))
    return finish(() => ({ pause: { ...pause, checkAt: ports.now() + PAUSE_CHECK_MS } }));
  const isOutdated = hasNews || Boolean(before.isWaiting);
  const policy = await currentPolicy(ports);
  const destination = policy.git?.find((each) => id.endsWith(`-${keyOfDestination(each)}`));
  try {
    const progress = destination
      ? await takeTurn(
          {
            ...{ ports, policy, destination, forge: await ports.forge(repositoryOf(destination)) },
            get record() {
              return held.record;
            },
            save: (changes) => held.save((current) => ({ ...current, ...changes })),
          },
          isOutdated,
        )
      : await abandon(ports, id);
    const reason = destination ? 'The forge answers again.' : 'The policy no longer names this repository.';
    const ended = await endFailures(ports, before, alertOfForge(id), reason);
    const now = ports.now();
    await finish(({ number, changedAt, isOutdated: hasMoreNews }) => ({
      ...ended,
      isOutdated: hasMoreNews || progress === 'more' || progress === 'later',
      isWaiting: progress === 'waiting' || undefined,
      changedAt: progress === 'more' ? now : changedAt,
      retryAt: progress === 'later' ? now + SHORT_WAIT : undefined,
      pollAt: (number || progress === 'waiting') && destination ? nextPoll(changedAt, now) : undefined,
    }));
  } catch (thrown) {
    if (thrown instanceof LeaseLost || !destination) throw thrown;
    const error = thrown instanceof DeliveryError ? thrown : new DeliveryError('passing', messageOf(thrown));
    const { name, url } = repositoryOf(destination);
    ports.log.error('A pull request failed, and will be tried again', { pullRequest: id, error: error.message });
    const failing = await countFailure(ports, PATIENCE, { error, record: before }, alertOfForge(id), {
      summary: `Pull requests cannot be opened or followed in ${name} at ${url}.`,
      advice: `${sentenceOf(error)} fleetmend keeps trying, and repairs are not held up.`,
    });
    if (error.kind !== 'passing' || failing.failures >= QUIET_FAILURES) await tellOfFailure(ports, id, error);
    const retryAt = ports.now() + pauseAfter(PATIENCE, error, failing.failures);
    await finish((current) => ({ ...failing, retryAt, isOutdated: current.isOutdated || isOutdated }));
  }
}

/** The work of a pull request that is due. */
export const deliverPullRequest = (ports: NotifyPorts, id: string): Promise<void> =>
  whileClaimed(ports, CLAIMING, id, (held) => work(ports, held));
