import { posix } from 'node:path';
import { describeRef, type Ref } from '../../shared/engine/kube';
import { Index } from '../../shared/engine/scan/inventory';
import type { Manifested } from '../../shared/engine/scan/outline';
import type { Problem } from '../../shared/engine/scan/scan';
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
 * Gives a function that makes a warning of an error, if another group has the absent object and may be deployed in the
 * same cluster. A group that also has the object's user is another version of the same thing, as staging is of production.
 */
export function suppliersAmong(groups: Group[]): (problem: Problem, group: Group) => Problem {
  let index: Index<Held> | undefined;
  return (problem, group) => {
    const [absent, [user]] = [absentIn(problem), problem.seenIn];
    if (!absent || !user || problem.severity !== 'error' || groups.length === 1) return problem;
    index ??= indexOf(groups);
    const versions = index.get(`${user.kind} ${user.name}`).map((each) => each.group);
    // A file that lies beside those which need it, and that no kustomization lists, was most likely forgotten.
    const ownFolders = [group.name, posix.dirname(problem.location?.file ?? '')];
    const supplier = index
      .get(`${absent.kind} ${absent.name}`)
      .filter((each) => each.group !== group && !versions.includes(each.group))
      .filter(({ object, isPlaced }) => !isPlaced || object.metadata.namespace === absent.namespace)
      .map((each) => ({ file: each.locate([]).file, isPlain: each.group.name === PLAIN_FILES }))
      .find(({ file, isPlain }) => !isPlain || !ownFolders.includes(posix.dirname(file)));
    if (!supplier) return problem;
    const advice = `${supplier.file} has ${describeRef(absent)}. That is in order if it is deployed to the same cluster.`;
    return { ...problem, severity: 'warning', advice, fix: undefined };
  };
}
