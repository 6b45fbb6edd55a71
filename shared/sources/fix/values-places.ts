import { join } from 'node:path';
import { documentsOrNone } from '../../editor/documents';
import type { Piece } from '../../editor/pieces';
import { isFields, type Path, valueAt } from '../../graph/paths';
import { deployerKindOf } from '../deployers/deployer';
import { listAt, textAt } from '../written';
import { isLike, isTemplate, piecesIn, type Search } from './place';

/** Where a chart's values are written: a file, and a path in one of its pieces. The one that wins comes first. */
export function valuesPlaces(search: Search): { file: string; piece: Piece; at: Path }[] {
  const { goal, checkout } = search;
  const { unit, deployer } = goal.made;
  const given = unit.type === 'chart' ? unit.values.toReversed() : [];
  const filled = given.filter(({ value }) => isFields(value)).map((each) => each.locate([]));
  const places =
    unit.type === 'chart' ? [...filled, ...(deployer ? [deployer.locate([])] : [])] : [goal.made.locate([])];
  const own = unit.type === 'chart' ? [...(unit.valuesFiles ?? []).toReversed(), join(unit.folder, 'values.yaml')] : [];

  function pathsIn({ document: { value } }: Piece): Path[] {
    const kind = deployerKindOf(value);
    if (kind && !isLike(textAt(value, 'metadata', 'name'), deployer?.object.metadata.name)) return [];
    if (kind === 'HelmRelease') return [['spec', 'values']];
    const sources = [['spec', 'source'], ...listAt(value, 'spec', 'sources').map((_, at) => ['spec', 'sources', at])];
    if (kind === 'Application')
      return sources
        .filter((at) => valueAt(value, at) && !textAt(value, ...at, 'helm', 'values'))
        .map((at) => [...at, 'helm', 'valuesObject']);
    if (unit.type === 'kustomize')
      return listAt(value, 'helmCharts').map((_, at) => ['helmCharts', at, 'valuesInline']);
    return Array.isArray(value) || textAt(value, 'apiVersion') ? [] : [[]];
  }
  return [...new Set([...places.map((each) => checkout.fileAt(each)), ...own])].flatMap((file) => {
    const text = checkout.textOf(file, search.drafts) ?? '';
    // A file with nothing but comments has no document, so one is begun at its end.
    const isEmpty = /^(?:\s*#.*\r?\n)*\s*$/.test(text) && !isTemplate(file);
    const begun = documentsOrNone('---\n').map((document) => ({ document, offset: text.length }));
    // Where values are kept as text, new ones join them.
    const all = isEmpty ? begun : piecesIn(search, file).sort((a, b) => Number(b.offset > 0) - Number(a.offset > 0));
    return all.flatMap((piece) => pathsIn(piece).map((at) => ({ file, piece, at })));
  });
}
