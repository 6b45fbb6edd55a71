import { posix } from 'node:path';
import { describeRef, type Ref } from '../../shared/engine/kube';
import { Index, keyOf } from '../../shared/engine/scan/inventory';
import type { Manifested } from '../../shared/engine/scan/outline';
import type { Problem, ScanResult } from '../../shared/engine/scan/scan';
import { productsOf } from '../../shared/graph/products';
import { rowOf } from '../../shared/graph/table';
import { type Group, PLAIN_FILES } from '../../shared/sources/read-sources';

type Held = Manifested & { group: Group };

/** The object that a problem says is absent. */
function absentIn({ code, target, detail = '' }: Problem): Ref<string> | undefined {
  if (code === 'secret-missing' || code === 'serviceaccount-missing') return target;
  const [name = '', namespace] = detail.split('/').reverse();
  if (code === 'binding-subject-missing') return { kind: 'ServiceAccount', namespace, name };
  return code === 'binding-role-missing' ? { kind: namespace ? 'Role' : 'ClusterRole', namespace, name } : undefined;
}

function indexOf(groups: Group[]): Index<Held> {
  const index = new Index<Held>();
  for (const group of groups)
    for (const manifest of group.manifests) {
      const [{ object }, row] = [manifest, rowOf(manifest.object)];
      const made = row?.produces ? productsOf(object, row).map(({ name }) => `Secret ${name}`) : [];
      for (const key of [`${object.kind} ${object.metadata.name}`, ...made]) index.add(key, { ...manifest, group });
    }
  return index;
}

/**
 * Gives a function that finds a problem's absent object in the other groups which may be deployed to the same cluster.
 * A group that also has the object's user is another version of the same thing, as staging is of production.
 */
function finderAmong(groups: Group[]): (problem: Problem, group: Group) => Held[] {
  let index: Index<Held> | undefined;
  return (problem, group) => {
    const [absent, [user]] = [absentIn(problem), problem.seenIn];
    if (!absent || !user || groups.length === 1) return [];
    index ??= indexOf(groups);
    const versions = index.get(`${user.kind} ${user.name}`).map((each) => each.group);
    // A file that lies beside those which need it, and that no kustomization lists, was most likely forgotten.
    const ownFolders = [group.name, posix.dirname(problem.location?.file ?? '')];
    return index
      .get(`${absent.kind} ${absent.name}`)
      .filter((each) => each.group !== group && !versions.includes(each.group))
      .filter(({ object, isPlaced }) => !isPlaced || object.metadata.namespace === absent.namespace)
      .filter((each) => each.group.name !== PLAIN_FILES || !ownFolders.includes(posix.dirname(each.locate([]).file)));
  };
}

/** Gives a function that says which other group has an absent object. An error then becomes a warning. */
export function suppliersAmong(groups: Group[]): (problem: Problem, group: Group) => Problem {
  const suppliersOf = finderAmong(groups);
  return (problem, group) => {
    const absent = absentIn(problem);
    const [supplier] = problem.severity === 'note' ? [] : suppliersOf(problem, group);
    if (!absent || !supplier) return problem;
    const advice = `${supplier.locate([]).file} has ${describeRef(absent)}. That is fine if it is deployed to the same cluster.`;
    return { ...problem, severity: 'warning', advice, fix: undefined };
  };
}

/** Gives a function that checks a group. Where its Secret is only in other groups, a key that they all lack is reported. */
export function withKeysOfOthers(
  groups: Group[],
  check: (manifests: Manifested[]) => Promise<ScanResult>,
): (group: Group) => Promise<ScanResult> {
  const suppliersOf = finderAmong(groups);
  return async (group) => {
    const result = await check(group.manifests);
    const supplied = new Map<string, Held[]>();
    for (const problem of result.problems.filter(({ code }) => code === 'secret-missing')) {
      const suppliers = suppliersOf(problem, group);
      // A Secret that states no namespace may be another one of the same name.
      if (suppliers.some(({ isPlaced }) => isPlaced)) supplied.set(keyOf(problem.target), suppliers);
    }
    if (supplied.size === 0) return result;
    const together = await check([...group.manifests, ...new Set([...supplied.values()].flat())]);
    const problems = result.problems.flatMap((problem) => {
      const [supplier] = (problem.code === 'secret-missing' && supplied.get(keyOf(problem.target))) || [];
      if (!supplier) return problem;
      const lacking = together.problems
        .filter(({ code, target }) => code === 'secret-key-missing' && keyOf(target) === keyOf(problem.target))
        .filter(({ seenIn: [user] }) => user?.kind !== 'Secret')
        .map((each) => ({ ...each, summary: `${each.summary} The Secret is in ${supplier.locate([]).file}.` }));
      return lacking.length > 0 ? lacking : problem;
    });
    return { ...result, problems };
  };
}
