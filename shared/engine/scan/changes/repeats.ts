import { pathOf, type Ref } from '../../kube';
import { Index, keyOf } from '../inventory';
import type { Problem, ScanResult } from '../scan';
import { isAtLeast, mostSevereFirst } from '../world';
import { REMOVAL_CODES, type Removal, SEEN_LATER_AS, withoutHash } from './change';
import type { Removals } from './compare';

// What need not be said about a change: the same fault again, and the problems that its base had already.

const lastingKeyOf = (ref: Ref<string>): string => keyOf({ ...ref, name: withoutHash(ref.name) });
const identityOf = ({ code, target, detail }: Problem): string => `${code} ${lastingKeyOf(target)} ${detail}`;

/** Whether a check has found the fault that a removal causes. */
function isResultOf(removal: Problem, { code, target, detail }: Problem): boolean {
  if (!SEEN_LATER_AS[removal.code as Removal['code']].includes(code)) return false;
  const isSameTarget = lastingKeyOf(target) === lastingKeyOf(removal.target);
  if (code === 'secret-key-missing') return isSameTarget && detail === removal.detail;
  // The target of these is the binding, and their detail is what it names.
  const isOfRightKind = (code === 'binding-role-missing') === removal.target.kind.endsWith('Role');
  return isSameTarget || (code.startsWith('binding-') && isOfRightKind && detail === pathOf(removal.target));
}

/** Adds removals to a result, in place of what the checks made of them. `elsewhere` are those that other units report. */
export function withRemovals(result: ScanResult, removals: Removals, elsewhere: Problem[] = []): ScanResult {
  const all = [...removals.problems, ...elsewhere];
  const others = result.problems.filter((problem) => !all.some((removal) => isResultOf(removal, problem)));
  // A cluster and a base may both show one removal. The more severe one is kept, or else the cluster's, which has more users.
  const once = new Map<string, Problem>();
  const isRemoval = ({ code }: Problem): boolean => code in REMOVAL_CODES;
  for (const removal of mostSevereFirst([...others.filter(isRemoval), ...removals.problems])) {
    const key = identityOf({ ...removal, detail: removal.code === 'secret-key-removed' ? removal.detail : '' });
    if (!once.has(key)) once.set(key, removal);
  }
  return {
    ...result,
    problems: mostSevereFirst([...once.values(), ...others.filter((problem) => !isRemoval(problem))]),
    silenced: result.silenced + removals.silenced,
  };
}

/** A problem lists only this many of the objects that show it. */
const MAX_LISTED = 20;

/** Leaves out the problems that the base had. One that has become more severe, or has spread to another object, stays. */
export function withoutKnown(result: ScanResult, earlier: Problem[]): ScanResult {
  const known = new Index<Problem>();
  for (const problem of earlier) known.add(identityOf(problem), problem);
  const isKnown = (problem: Problem): boolean =>
    known.get(identityOf(problem)).some(({ severity, seenIn }) => {
      const users = new Set(seenIn.map(lastingKeyOf));
      const hasSpread = seenIn.length < MAX_LISTED && problem.seenIn.some((each) => !users.has(lastingKeyOf(each)));
      return isAtLeast(severity, problem.severity) && !hasSpread;
    });
  const problems = result.problems.filter((problem) => !isKnown(problem));
  return { ...result, problems, silenced: result.silenced + result.problems.length - problems.length };
}
