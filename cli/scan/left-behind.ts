import { relative } from 'node:path';
import type { Manifested } from '../../shared/engine/scan/outline';
import { type Group, PLAIN_FILES, type Sources } from '../../shared/sources/read-sources';
import { realPath } from '../../shared/sources/repository';
import { distinct, some } from '../../shared/util/text';

/**
 * A change can take a file or a folder out of an overlay or a cluster, and leave it in the repository. It then looks like a
 * unit of its own, but nothing deploys it any longer. This leaves those out, so that their objects count as removed.
 */
export function withoutLeftBehind(head: Sources, base: Sources): Sources {
  const names = new Set(head.groups.map(({ name }) => name));
  const starts = new Set(base.groups.flatMap(({ start = [] }) => start));
  // If a whole overlay is gone, its parts may now be deployed by themselves.
  const included = new Set(
    base.groups
      .filter(({ name, isOfDeployer }) => isOfDeployer || names.has(name))
      .flatMap(({ parts = [] }) => parts.filter((part) => !starts.has(part))),
  );
  if (included.size === 0) return head;

  const left: string[] = [];
  function isLeft(paths: string[]): boolean {
    const wasIncluded = paths.length > 0 && paths.every((path) => included.has(path));
    if (wasIncluded) left.push(...paths.map((path) => relative('.', path)));
    return wasIncluded;
  }
  const stays = ({ locate }: Manifested): boolean => !isLeft([realPath(locate([]).file) ?? '']);
  const groups = head.groups.flatMap((group): Group | [] => {
    if (group.name === PLAIN_FILES) return { ...group, manifests: group.manifests.filter(stays) };
    return isLeft(group.start ?? []) ? [] : group;
  });
  if (left.length === 0) return head;
  const notice = `Nothing includes these any longer, so their objects count as removed: ${some(distinct(left))}.`;
  return { ...head, groups, notices: [...head.notices, notice] };
}
