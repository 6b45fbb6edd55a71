import { includesRight, type Right } from '../../engine/kube';
import { repairNamed } from '../../engine/repairs/registry';
import { type Description, mapTexts } from '../../engine/repairs/repair';
import { grantsOf, rightsOf } from '../../engine/steps/plan';
import { isApplied, standingsIn } from '../../engine/steps/run';
import { textOf } from '../../util/words';
import { isClosed } from '../timeline/timeline';
import type { Incident } from './incident';

export const grantedBy = ({ runs }: Incident): Right[] => runs.filter(isApplied).flatMap(({ plan }) => rightsOf(plan));

/** What people are told of an incident. For grants, that covers every round and not only the last. */
export function markedDescriptionOf(incident: Incident): Description {
  const { description, state, plan, runs } = incident;
  const inPlace = grantedBy(incident);
  // After an undo the client needs all of it again.
  const undone = state === 'undone' ? runs.flatMap((run) => (run.withdrawn ? [] : rightsOf(run.plan))) : [];
  if (inPlace.length + undone.length === 0) return description;
  const asked = isClosed(incident) || state === 'rejected' ? [] : rightsOf(plan);
  const wanted = [...inPlace, ...undone, ...asked];
  const rejected = incident.hold.rejections
    .flatMap(({ verb, rights = [] }) => (verb === 'undo' ? [] : rights))
    .filter((right) => !wanted.some((each) => includesRight(each, right)));
  // A summary names what its own plan was denied, which may be all there is.
  const named = grantsOf(plan).flatMap(({ right, isCompanion, reason }) => (isCompanion || reason ? [] : right));
  const isPlain = inPlace.every((right) => named.some((each) => includesRight(each, right)));
  const standing = runs.filter((run) => !standingsIn(run).includes('deleted'));
  const rights = { inPlace: isPlain ? [] : grantedBy({ ...incident, runs: standing }), wanted, rejected };
  return { ...description, ...repairNamed(incident.repair)?.recap?.(incident, description, rights) };
}

export const descriptionOf = (incident: Incident): Description<string> =>
  mapTexts(markedDescriptionOf(incident), textOf);

/** Whether someone else has written the objects that its lasting fix is about. */
export const isFixedByOthers = ({ state, runs }: Incident): boolean =>
  state === 'resolved' ||
  (state === 'repaired' && runs.filter(isApplied).every((run) => standingsIn(run).includes('adopted')));
