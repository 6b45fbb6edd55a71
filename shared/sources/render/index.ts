import { documentsIn } from '../../adapters/files/manifests/documents';
import { KUBERNETES_LIST } from '../../adapters/files/manifests/objects';
import type { Repository } from '../repository';
import type { FilesUnit, Rendered, Unit } from '../unit';
import { orNothing, readText } from '../written';
import { renderChart } from './chart';
import { dependenciesOf } from './chart-copy';
import { includesOfUnit, renderKustomization } from './kustomize';
import { renderedIn } from './objects';
import type { RenderOptions } from './tools';

export function readFiles(
  { files, namespace }: Pick<FilesUnit, 'files' | 'namespace'>,
  repository: Repository,
): Rendered[] {
  return files.flatMap((file) => {
    const name = repository.show(file);
    return [...documentsIn(readText(file, repository), name, KUBERNETES_LIST)].flatMap((document) =>
      renderedIn(document, name, namespace),
    );
  });
}

/** The objects of one unit. If it cannot be rendered, the error's message gives the cause in whole sentences. */
export async function render(unit: Unit, options: RenderOptions): Promise<Rendered[]> {
  if (unit.type === 'files') return readFiles(unit, options.repository);
  return unit.type === 'chart' ? renderChart(unit, options) : renderKustomization(unit, options);
}

/** The files, kustomizations and charts that a unit is made of. They need no scan of their own. */
export function partsOf(unit: Unit, repository: Repository): string[] {
  if (unit.type === 'files') return unit.files;
  const parts = orNothing(() => {
    if (unit.type === 'chart') return dependenciesOf(unit.folder, repository).flatMap(({ folder }) => folder ?? []);
    const { folders, files, charts } = includesOfUnit(unit, repository);
    return [...folders, ...files, ...charts];
  });
  return [unit.folder, ...parts];
}
