import type { Document } from '../../adapters/files/manifests/documents';
import { objectsIn } from '../../adapters/files/manifests/objects';
import { valueAt } from '../../graph/paths';
import { deployerKindOf } from '../deployers/deployer';
import type { Rendered } from '../unit';

/** The objects in one document of a unit. See `objectsIn`. */
export function renderedIn(
  ...[document, ...rest]: [Document, string, string | undefined, Rendered['locate']?]
): Rendered[] {
  const spec = deployerKindOf(document.value) && structuredClone(valueAt(document.value, ['spec']));
  return objectsIn(document, ...rest).map((each) => (spec ? { ...each, spec } : each));
}
