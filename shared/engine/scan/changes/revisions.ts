import type { Table } from '../../../graph/table';
import { inventoryOf } from '../inventory';
import type { Change } from './change';
import { companionsAmong, type Part } from './companions';
import { compare, type Removals } from './compare';
import { givesLess } from './gifts';

const changeOf = (parts: Part[], table: Table): Change => ({
  before: inventoryOf(
    parts.flatMap(({ before }) => before),
    table,
  ),
  after: inventoryOf(
    parts.flatMap(({ after }) => after),
    table,
  ),
});

/** What each unit of a repository takes away between two revisions, from its own objects or from another unit's. */
export function compareRevisions<P extends Part>(parts: P[], table: Table): Map<P, Removals> {
  const changed = parts.filter((part) => givesLess(changeOf([part], table)));
  const companionsOf = companionsAmong(changed.length > 0 ? parts : []);
  return new Map(
    changed.map((part) => {
      const own = new Set(part.before);
      return [part, compare(changeOf([part, ...companionsOf(part)], table), { isOwn: (was) => own.has(was) })];
    }),
  );
}
