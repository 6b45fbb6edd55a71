import type { Ref } from '../kube';
import type { Link } from './answer';
import { isSameRef } from './find';

export const linkTo = ({ kind, namespace, name }: Ref<string>, more: Partial<Link> = {}): Link => ({
  kind,
  namespace,
  name,
  ...more,
  children: more.children ?? [],
});

export const linksIn = (link: Link): Link[] => [link, ...link.children.flatMap(linksIn)];

/** Marks the last object of a trail as broken. Objects that the tree lacks are added below whatever reported the fault. */
export function markBroken(tree: Link, reporter: Partial<Ref<string>>, trail: Ref<string>[]): void {
  const find = (from: Link, ref: Partial<Ref<string>>): Link | undefined =>
    linksIn(from).find((each) => isSameRef(each, ref));
  let last = find(tree, reporter) ?? tree;
  for (const ref of trail) {
    const known = find(last, ref) ?? find(tree, ref);
    const link = known ?? linkTo(ref);
    if (!known) last.children.push(link);
    last = link;
  }
  last.isBroken = true;
}
