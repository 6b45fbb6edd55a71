import { type Command, InvalidArgumentError, Option } from 'commander';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { STATES, type State } from '../../shared/domain/timeline/timeline';
import { some } from '../../shared/util/text';
import { SECOND } from '../../shared/util/time';
import { type ClientOptions, clientOf, remote } from '../client';
import { Failure } from '../failure';
import { isFingerprint, lookUp } from '../look-up';
import { show } from '../output';
import { stateLine } from '../status-words';
import { until } from '../waiting';
import { duration } from './options';

const HELP = `
With no --state, it waits until the fault has cleared, or is repaired and its workloads work again.

Exit codes: 0 it got there, 1 it can no longer get there, 3 there is no such incident,
4 the back end was still away when the time was up, 5 not allowed, 6 the time was up.`;

/** An incident leaves these states for any other only if it is approved or reported anew. */
const STILL_POSSIBLE: Partial<Record<State, State[]>> = {
  repaired: ['resolved', 'undone', 'failed'],
  resolved: [],
  rejected: ['resolved'],
  undone: ['resolved'],
  failed: ['resolved', 'rejected', 'undone'],
};

interface Goal {
  name: string;
  isReached(incident: IncidentView): boolean;
  isOutOfReach(incident: IncidentView): boolean;
}

function cannotBecome(wanted: State[], { state, busy, approval, rollout, abandoned }: IncidentView): boolean {
  if (abandoned && !busy) return !wanted.includes(state);
  if (wanted.includes(state) || busy || approval || rollout) return false;
  const possible = STILL_POSSIBLE[state] ?? STATES;
  return !wanted.some((each) => possible.includes(each));
}

const inState = (wanted: State[]): Goal => ({
  name: wanted.join(' or '),
  isReached: ({ state }) => wanted.includes(state),
  isOutOfReach: (incident) => cannotBecome(wanted, incident),
});

const willNotRecover = ({ recovery, abandoned = false }: IncidentView): boolean =>
  recovery === 'overdue' || (recovery === 'awaited' && abandoned);

const WORKING: Goal = {
  name: 'repaired and working',
  isReached: ({ state, recovery = 'complete' }) =>
    state === 'resolved' || (state === 'repaired' && recovery === 'complete'),
  isOutOfReach: (incident) =>
    incident.state !== 'resolved' && (willNotRecover(incident) || cannotBecome(['repaired'], incident)),
};

function states(text: string): State[] {
  const named = text.split(',').map((name) => STATES.find((state) => state === name));
  if (named.includes(undefined)) throw new InvalidArgumentError(`The states are ${STATES.join(', ')}.`);
  return named as State[];
}

/** It names the incidents that are in the way. */
function failureOf(code: 'out-of-reach' | 'timed-out', opening: string, behind: IncidentView[]): Failure {
  const incidents = behind
    .slice(0, 100)
    .map(({ id, cluster, state, next }) => ({ id, cluster, state, status: next.code }));
  return new Failure(code, `${opening} ${some(behind.map(stateLine), 3, ' ')}`, { incidents, count: behind.length });
}

/** A cluster that was removed is not waited for, unless the fault is in no other. */
function inPresentClusters(items: IncidentView[]): IncidentView[] {
  const present = items.filter(({ abandoned }) => !abandoned);
  return present.length > 0 ? present : items;
}

async function wait(id: string, options: ClientOptions & { state?: State[]; timeout: number }): Promise<void> {
  const client = clientOf(options);
  const goal = options.state ? inState(options.state) : WORKING;
  const items = await until(
    () => lookUp(client, id).then(inPresentClusters),
    (now) => now.every(goal.isReached) || now.some(goal.isOutOfReach),
    options.timeout * SECOND,
  );
  const [stopped, behind] = [items.filter(goal.isOutOfReach), items.filter((each) => !goal.isReached(each))];
  if (stopped.length > 0) throw failureOf('out-of-reach', `It will not become ${goal.name} as things stand.`, stopped);
  if (behind.length > 0) throw failureOf('timed-out', `It did not become ${goal.name} in time.`, behind);
  show(options, isFingerprint(id) ? { items } : items[0], () => items.map(stateLine));
}

export function addWaitCommand(incident: Command): void {
  remote(incident, 'wait <id>', 'wait until it is repaired, or in some state; with a fingerprint, in every cluster')
    .option('--state <states>', 'one state, or several with commas', states)
    .addOption(
      new Option('--timeout <duration>', 'the longest wait, such as 90s').argParser(duration).default(300, '5m'),
    )
    .addHelpText('after', HELP)
    .action(wait);
}
