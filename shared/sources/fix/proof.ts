import type { FieldChange } from '../../engine/edits/field-changes';
import { describeRef, refOf } from '../../engine/kube';
import { valueAt } from '../../graph/paths';
import { type Drafts, isInside } from '../repository';
import type { Unit } from '../unit';
import { isChart } from '../walk';
import type { Checkout, Made, Rendering } from './checkout';
import { differencesOf, differingPaths, nameOf, onlyHoldsSettings, withoutNoise } from './differences';
import { type Change, type Goal, isDone, startsWith } from './intent';
import type { Reason } from './reasons';
import { Renderer } from './renderer';
import { followsNewObject, isSameCorrection, isUnchecked } from './same-correction';

type Seen = Change & { group: string };

/** What some drafts do. `reason` says why they will not do, and `left` is what they have not done yet. */
export interface Verdict {
  reason?: Reason;
  left: FieldChange[];
  /** The other objects that get the same correction, each with its overlay, chart or cluster. */
  alsoChanges: { object: string; in: string }[];
}

const describe = ({ before, after, group }: Seen): { object: string; in: string } => ({
  object: describeRef(refOf((after ?? before)?.object as Parameters<typeof refOf>[0])),
  in: group,
});

function changesBetween(before: Rendering, after: Rendering, again?: Rendering): Seen[] {
  const objectsOf = ({ groups }: Rendering, name: string): Made[] =>
    groups.find((each) => each.name === name)?.objects ?? [];
  return [...new Set([...before.groups, ...after.groups].map(({ name }) => name))].flatMap((group) => {
    const [old, around] = [objectsOf(before, group), objectsOf(after, group)];
    return withoutNoise(differencesOf(old, around), again ? differencesOf(old, objectsOf(again, group)) : [])
      .filter((each) => !onlyHoldsSettings(each, after.groups))
      .map((each) => ({ ...each, around, group }));
  });
}

/** A tool may add labels, annotations and the usual namespace to a new object. kustomize may add to its name. */
function isInstanceOf(manifest: object, { object, unit }: Made): boolean {
  const isRenamed =
    unit.type === 'kustomize' && object.metadata.name.includes(String(valueAt(manifest, ['metadata', 'name'])));
  return differingPaths(manifest, object).every(
    (path) => path[0] === 'metadata' && (valueAt(manifest, path) === undefined || (isRenamed && path[1] === 'name')),
  );
}

/** Tries drafts for one goal, by rendering before and after them with the user's own tools. */
export class Proof {
  /** A second render of the files as they are, which shows what is random in them. */
  readonly #again = new Renderer();

  constructor(
    private readonly goal: Goal,
    private readonly checkout: Checkout,
  ) {}

  /** Whether it is the goal's own object, and has changed only as it should. */
  #isMeant({ before, after, paths, group }: Seen): boolean {
    const { made, changes, added } = this.goal;
    if (!after || group !== this.goal.group.name) return false;
    if (!before) return added.some((manifest) => isInstanceOf(manifest, after));
    const done = changes.filter((change) => isDone(change, before, after));
    return (
      nameOf(before) === nameOf(made) && paths.every((path) => done.some((change) => startsWith(path, change.path)))
    );
  }

  async #compare(
    start: Unit,
    drafts: Drafts,
    isAllowed: (all: Seen[]) => Seen[],
  ): Promise<{ all: Seen[]; wrong: Seen[]; failure?: string }> {
    const { checkout } = this;
    const [before, after] = [await checkout.render(start, checkout.drafts), await checkout.render(start, drafts)];
    const edited = this.#edited(drafts);
    const broken = after.units.find(
      ({ unit, failure }) => failure && checkout.renderer.reachedBy(unit, checkout.repository, edited).length > 0,
    );
    const failure =
      after.refusals.find((each) => !before.refusals.includes(each)) ??
      (broken && after.refusals.find((each) => each.includes(broken.failure ?? '')));
    const judged = (all: Seen[]): { all: Seen[]; wrong: Seen[] } => {
      const allowed = isAllowed(all);
      return { all, wrong: all.filter((each) => !allowed.includes(each)) };
    };
    const first = judged(changesBetween(before, after));
    if (failure || first.wrong.length === 0 || !before.parts.some(isChart)) return { ...first, failure };
    return judged(changesBetween(before, after, await checkout.render(start, checkout.drafts, this.#again)));
  }

  #edited = (drafts: Drafts): string[] =>
    [...drafts.keys()].filter((file) => drafts.get(file) !== this.checkout.drafts.get(file));

  #alike = (all: Seen[], meant: Seen[]): Seen[] =>
    all.filter(
      (each) =>
        followsNewObject(each, all, this.goal) ||
        meant.some((one) => one !== each && isSameCorrection(each, one, this.goal)),
    );

  async #startsThatRead(files: string[]): Promise<Unit[]> {
    const { checkout, goal } = this;
    const starts: Unit[] = [];
    for (const start of await checkout.startsNear(files)) {
      const { parts } = await checkout.render(start, checkout.drafts);
      const own = new Set(checkout.renderer.filesIn(parts));
      const reads = files.some((file) => own.has(file) || parts.some((part) => isChart(part) && isInside(part, file)));
      if (reads && start !== goal.start) starts.push(start);
    }
    return starts;
  }

  async try(drafts: Drafts): Promise<Verdict> {
    const { start, changes, added } = this.goal;
    const meantIn = (all: Seen[]): Seen[] => all.filter((each) => this.#isMeant(each));
    const own = await this.#compare(start, drafts, (all) => [...meantIn(all), ...this.#alike(all, meantIn(all))]);
    const meant = meantIn(own.all);
    const left = changes.filter(
      (change) => !meant.some(({ before, after }) => before && after && isDone(change, before, after)),
    );
    const refusing = (reason: Reason): Verdict => ({ reason, left, alsoChanges: [] });
    if (own.failure) return refusing({ code: 'cannot-render', cause: own.failure });
    if (meant.length < Math.max(1, added.length)) return refusing({ code: 'no-place' });
    if (own.wrong.length > 0) return refusing({ code: 'changes-more', objects: own.wrong.map(describe) });
    const also = own.all.filter((each) => !meant.includes(each));
    for (const other of left.length > 0 ? [] : await this.#startsThatRead(this.#edited(drafts))) {
      const { all, wrong, failure } = await this.#compare(other, drafts, (seen) => this.#alike(seen, meant));
      if (failure) return refusing({ code: 'cannot-render', cause: failure });
      if (wrong.length > 0) return refusing({ code: 'changes-more', objects: wrong.map(describe) });
      also.push(...all);
    }
    const unchecked = also.filter((each) => meant.every((one) => isUnchecked(each, one, this.goal)));
    if (left.length === 0 && added.length === 0 && unchecked.length > 0 && !this.checkout.options.everywhere)
      return refusing({ code: 'unchecked', objects: unchecked.map(describe) });
    return { left, alsoChanges: also.map(describe) };
  }
}
