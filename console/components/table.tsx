import type { ComponentChildren, JSX } from 'preact';
import { queryNow, setQuery } from '../location';

const PAGE = 200;
const MOST = 5000;

interface Props<T> {
  /** Each heading, with what its cell shows. On a phone a row becomes a block, which its first cell heads. */
  columns: Record<string, (row: T) => ComponentChildren>;
  rows: T[];
  keyOf(row: T): string;
}

export function Table<T>({ columns, rows, keyOf }: Props<T>): JSX.Element {
  return (
    <table>
      <thead>
        <tr>
          {Object.keys(columns).map((heading) => (
            <th key={heading} scope="col">
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {Object.entries(columns).map(([heading, cell]) => (
              <td key={heading} data-label={heading}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** How many rows the URL asks for. */
export const rowsWanted = (): number => Math.min(MOST, Math.max(PAGE, Number(queryNow().rows) || 0));

export const More = ({ hasMore }: { hasMore: unknown }): JSX.Element | null =>
  hasMore ? (
    <p class="more">
      There may be more. Narrow the filters
      {rowsWanted() < MOST && (
        <>
          , or{' '}
          <button type="button" onClick={() => setQuery({ rows: rowsWanted() + PAGE })}>
            Show more
          </button>
        </>
      )}
    </p>
  ) : null;
