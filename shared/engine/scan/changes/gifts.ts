import { canonical } from '../../../util/text';
import { keyOf } from '../inventory';
import type { Outline } from '../outline';
import { type Change, detailsIn } from './change';
import { roleOf } from './grants';

// A quick test of whether a change takes anything away at all, before the work of finding who used it.

const GIVERS = /^(?:Secret|ServiceAccount|(?:Cluster)?Role(?:Binding)?)$/;
/** These change with each release, and no ClusterRole is gathered by them. */
const RELEASE_LABEL = /(?:chart|version|managed-by)$|^[\w.]*fluxcd\.io\//;

/** Everything that an object gives to others, piece by piece. */
function giftsOf(outline: Outline | undefined): string[] {
  if (!outline || !(GIVERS.test(outline.ref.kind) || outline.products?.length)) return [];
  const { rules = [], subjects = [], labels = {}, aggregates } = detailsIn(outline);
  const role = roleOf(outline);
  return [
    'itself',
    role && keyOf(role),
    ...(outline.secret?.keys ?? []),
    ...(outline.products ?? []).flatMap(({ name, keys = [] }) => [name, ...keys.map((key) => `${name} ${key}`)]),
    ...(aggregates ?? rules),
    ...subjects.map(({ kind, namespace, name }) => [kind, namespace ?? outline.ref.namespace, name]),
    ...Object.entries(labels).filter(([label]) => !RELEASE_LABEL.test(label)),
  ].map((gift) => canonical(gift ?? ''));
}

const accountsOf = ({ references }: Outline): string =>
  canonical(references.flatMap(({ to, use }) => (use === 'account' ? to.name : [])));

export const givesLess = ({ before, after }: Change): boolean =>
  before.all.some((was) => {
    const now = after.find(was.ref);
    if (now === was) return false;
    if (now && accountsOf(now) !== accountsOf(was)) return true;
    const kept = new Set(giftsOf(now));
    return giftsOf(was).some((gift) => !kept.has(gift));
  });
