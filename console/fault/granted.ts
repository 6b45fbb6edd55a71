import type { IncidentView } from '../../shared/domain/queries/view-schema';

export type Right = NonNullable<IncidentView['plan']>['rights'][number];

/** What an approval that leaves some rights out does with one of the plan's rights. */
export interface Fate {
  isGranted: boolean;
  /** The unticked rights that take it with them. */
  takenOutBy: string[];
  /** The parts of it that are granted all the same, such as the right to the one object that was denied. */
  remains: string[];
}

export function fateOf(right: Right, rights: Right[], without: string[]): Fate {
  const { description, needsOneOf = [], goesWith = [], narrower = [] } = right;
  const isUnticked = (name: string): boolean => without.includes(name);
  const isRefused = (name: string): boolean =>
    isUnticked(name) || rights.some((each) => each.description === name && each.goesWith?.some(isUnticked));
  if (isUnticked(description)) return { isGranted: false, takenOutBy: [], remains: [] };
  if (goesWith.some(isUnticked)) return { isGranted: false, takenOutBy: goesWith.filter(isUnticked), remains: [] };
  if (needsOneOf.length === 0 || !needsOneOf.every(isRefused)) return { isGranted: true, takenOutBy: [], remains: [] };
  const remains = narrower.filter(({ comesWith }) => !isRefused(comesWith)).map((each) => each.description);
  return { isGranted: false, takenOutBy: needsOneOf, remains: [...new Set(remains)] };
}

/** All that such an approval grants. */
export const grantedWithout = (rights: Right[], without: string[]): string[] =>
  rights.flatMap((right) => {
    const { isGranted, remains } = fateOf(right, rights, without);
    return isGranted ? right.description : remains;
  });
