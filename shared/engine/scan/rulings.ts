import { textOf } from '../../util/words';
import { describeUnbound, howToCorrectSubject, whereRoleIs } from '../clues/misbound';
import { describeField, describeGuess, type Wanted } from '../clues/slips';
import type { Reference } from '../graph/references';
import { describeRef } from '../kube';
import { isPlaced } from './inventory';
import type { Maker } from './makers';
import type { Outline } from './outline';
import type { Slip } from './slips';
import type { Severity, World } from './world';

// Decides the severity when something that is named was not found.

/** All that is known of one reference to something that was not found. */
interface Absence {
  reference: Reference;
  user: Outline;
  world: World;
  /** Whether the cluster was asked. */
  isConfirmed: boolean;
  maker?: Maker;
  slip?: Slip;
  wanted: Wanted;
}

type Ruling = [Severity, because: string, advice?: string];

/** Such a slip is not a coincidence, whatever else might make the object. */
const isSure = (slip: Slip | undefined): boolean => slip?.likeness === 'typo' || slip?.likeness === 'unbound-elsewhere';

/** A Secret that only has the right keys is worth naming, but it does not raise the severity. */
const isOnlyHint = ({ likeness }: Slip): boolean => likeness === 'part-of-name' || likeness === 'only-one-that-fits';

/** What was probably meant, and what to change. */
function describeSlip(
  { reference: { to, use, path }, user, wanted }: Absence,
  { meant, likeness }: Slip,
): [string, string] {
  const guess =
    likeness === 'unbound-elsewhere'
      ? describeUnbound(meant)
      : describeGuess(describeRef(meant), likeness === 'elsewhere' ? 'near-name' : likeness, wanted);
  if (use === 'subject') return [guess, howToCorrectSubject(user.ref, to, meant)];
  if (likeness !== 'elsewhere')
    return [guess, `If it is, change ${describeField(path)} of ${user.ref.kind} ${user.ref.name} to ${meant.name}.`];
  return [guess, textOf((use === 'role' && whereRoleIs(user.ref, to, [meant])) || 'Correct one of the two.')];
}

const isBeingMade = ({ maker, slip }: Absence): Ruling | undefined =>
  maker?.clue === 'names-it' || (maker?.clue === 'named-after' && !isSure(slip))
    ? ['note', `${maker.who} probably makes it.`, 'Nothing needs doing if it does.']
    : undefined;

function isSlip(absence: Absence): Ruling | undefined {
  const { slip, maker, user, reference } = absence;
  if (!slip || isOnlyHint(slip) || (maker && !isSure(slip)) || (user.activity === 'idle' && !user.manifest))
    return undefined;
  // In a cluster, many namespaces have a Secret of one name, and bindings outlive what they were for.
  const isWeak =
    !isSure(slip) && !user.manifest && (slip.meant.namespace !== reference.to.namespace || isOfBinding(reference));
  return [isWeak && isMild(reference) ? 'warning' : 'error', ...describeSlip(absence, slip)];
}

const mayBeMade = ({ maker }: Absence): Ruling | undefined =>
  maker && ['warning', `${maker.who} may make it when it runs.`, 'If it does not, add it to the manifests.'];

function mayExist({ isConfirmed, world, reference: { to }, user }: Absence): Ruling | undefined {
  const isNew = to.namespace && isPlaced(user) && world.manifests?.find({ kind: 'Namespace', name: to.namespace });
  if (isConfirmed || (isNew && !/^(?:default|kube-.*)$/.test(to.namespace ?? ''))) return undefined;
  const advice = world.cluster ? 'fleetmend may not look for it there.' : 'Add --live to ask the cluster.';
  return ['warning', 'That is fine if the cluster has it already.', advice];
}

export const isOfBinding = ({ use }: Reference): boolean => use === 'subject' || use === 'role';
export const isMild = (reference: Reference): boolean =>
  reference.use === 'pull' || isOfBinding(reference) || reference.doubt !== undefined;

function mayBeHarmless({ reference, user }: Absence): Ruling | undefined {
  if (reference.doubt) return ['warning', reference.doubt];
  if (reference.use === 'pull') return ['warning', 'Pods start without it if their images need no login.'];
  if (user.activity === 'idle' && !user.manifest)
    return ['warning', `${user.ref.kind} ${user.ref.name} runs no pods for now.`];
  if (user.ref.kind === 'Ingress' && !user.manifest)
    return ['warning', 'Most ingress controllers serve a default certificate instead.'];
  return isOfBinding(reference) && !user.manifest ? ['warning', 'It may only be left over.'] : undefined;
}

const isCertain = ({ isConfirmed, user }: Absence): Ruling => [
  'error',
  !user.manifest
    ? ''
    : isConfirmed
      ? 'Neither the manifests nor the cluster have it.'
      : 'The manifests create its namespace, and nothing in them can make it.',
];

/** In order. The first that applies gives the severity. */
const RULINGS = [isBeingMade, isSlip, mayBeMade, mayExist, mayBeHarmless];

export function ruleOn(absence: Absence): Ruling {
  const ruling = RULINGS.map((each) => each(absence)).find(Boolean) ?? isCertain(absence);
  const [{ slip, world }, [severity, because, advice]] = [absence, ruling];
  // With no manifests, the repair inspects it and names such a Secret itself.
  if (!slip || !isOnlyHint(slip) || !world.manifests || severity === 'note') return ruling;
  return [severity, because, [...describeSlip(absence, slip), advice].filter(Boolean).join(' ')];
}
