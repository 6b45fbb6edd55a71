import { Index, keyOf } from '../inventory';
import type { Outline } from '../outline';

// Which units of a repository go to one cluster. Nothing says so, as a rule. But two units that hold the same object,
// as the overlays for prod and staging do, cannot both go there.

/** An overlay, a chart or a set of plain files, before and after a change. */
export interface Part {
  /** Its path, or another name that stays the same between revisions. */
  name: string;
  before: Outline[];
  after: Outline[];
}

/** Several units of one cluster may each declare a namespace, a source or a definition. */
const isTelling = ({ ref, references, products }: Outline): boolean =>
  !/^(?:Namespace|CustomResourceDefinition|\w+Repository)$/.test(ref.kind) &&
  (references.length > 0 || Boolean(products?.length) || /^(?:Secret|ServiceAccount|(?:Cluster)?Role)$/.test(ref.kind));

/** An object that moves from one unit to another is in both, but not at the same time. */
const claimsOf = (part: Part): string[] =>
  (['before', 'after'] as const).flatMap((time) =>
    part[time].filter(isTelling).map(({ ref }) => `${time} ${keyOf(ref)}`),
  );

const wordsOf = ({ name }: Part): Set<string> => new Set(name.split(/[^a-z\d]+/i).filter(Boolean));

/** Gives a function that lists the other units which may go to the same cluster as one unit. */
export function companionsAmong<P extends Part>(parts: P[]): (part: P) => P[] {
  const claimants = new Index<P>();
  const claims = new Map(parts.map((part) => [part, claimsOf(part)]));
  for (const [part, claimed] of claims) for (const claim of claimed) claimants.add(claim, part);
  const rivals = new Map(
    [...claims].map(([part, claimed]) => {
      const others = new Set(claimed.flatMap((claim) => claimants.get(claim)));
      return [part, [...others].filter((other) => other !== part)];
    }),
  );
  const words = new Map(parts.map((part) => [part, wordsOf(part)]));
  /** "infra/prod" is more like "apps/prod" than like "apps/staging". */
  const likeness = (a: P, b: P): number => [...(words.get(a) ?? [])].filter((word) => words.get(b)?.has(word)).length;

  return (part) => {
    const ownRivals = rivals.get(part) ?? [];
    const ruledOut = new Set([part, ...ownRivals]);
    const chosen: P[] = [];
    for (const other of parts.toSorted((a, b) => likeness(b, part) - likeness(a, part))) {
      if (ruledOut.has(other) || ownRivals.some((rival) => likeness(rival, other) > likeness(part, other))) continue;
      chosen.push(other);
      for (const rival of rivals.get(other) ?? []) ruledOut.add(rival);
    }
    return chosen;
  };
}
