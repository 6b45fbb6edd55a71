import { basename } from 'node:path';
import type { Location } from '../../engine/scan/outline';
import type { Path } from '../../graph/paths';
import { valueAt } from '../../graph/paths';
import type { Written } from '../unit';
import { itemsOf, listAt, partOf, textAt } from '../written';
import { amongValues } from './values';

// Where the fields are from of an object that kustomize generates. `read` reads a file that the kustomization names.

type Read = (file: string) => Written[];

/** For a ConfigMap's key that holds a whole file. Its line is the one before the text begins, as `embeddedIn` expects. */
export function inGeneratorFile(
  generator: Written,
  object: unknown,
  [field, key]: Path,
  read: Read,
): Location | undefined {
  if (textAt(object, 'kind') !== 'ConfigMap' || field !== 'data') return undefined;
  const entries = listAt(generator.value, 'files').map((entry) => String(entry).split('='));
  const file = entries.find(([first = '']) => basename(first) === key)?.at(-1);
  const location = file ? read(file)[0]?.locate([]) : undefined;
  return location && { ...location, line: 0 };
}

/** kustomize does not say which template made an object, so this gives the values that set a field, or else the list of charts. */
export function inHelmCharts(kustomization: Written, object: unknown, path: Path, read: Read): Location {
  const values = itemsOf(kustomization, 'helmCharts').flatMap((chart) => {
    const files = [valueAt(chart.value, ['valuesFile']) ?? [], listAt(chart.value, 'additionalValuesFiles')].flat();
    return [partOf(chart, 'valuesInline'), ...files.reverse().flatMap((file) => read(String(file)))];
  });
  return amongValues(values, valueAt(object, path), path) ?? kustomization.locate(['helmCharts']);
}
