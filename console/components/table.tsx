import type { ComponentChildren, JSX } from 'preact';
import type { Listing } from '../api';
import { queryNow, setQuery } from '../location';
import type { Data } from '../use-data';
import { Card } from './parts';
import { Loaded, Warnings } from './states';

const PAGE = 200;
const MOST = 5000;

interface Props<T> {
  /** Each heading, with what its cell shows. On a phone a row becomes a block, which its first cell heads. */
  columns: Record<string, (row: T) => ComponentChildren>;
  rows: T[];
  keyOf(row: T): string;
}

type RowLinkProps = { name: string; about: string; href: string; target?: '_blank' };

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

/** A row's first cell: a link, with a smaller line under it. */
export const RowLink = ({ name, about, ...link }: RowLinkProps): JSX.Element => (
  <>
    <a class="row-link" {...link}>
      {name}
    </a>
    <small>{about}</small>
  </>
);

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

interface ListedProps<T> {
  data: Data<Listing<T>>;
  empty: JSX.Element;
  children(items: T[]): JSX.Element;
}

/** A page's main list, with its warnings and a way to see more. */
export const Listed = <T,>({ data, empty, children }: ListedProps<T>): JSX.Element => (
  <Loaded data={data}>
    {({ items, next, warnings }) => (
      <>
        <Warnings of={warnings} />
        <Card>
          {items.length > 0 ? children(items) : empty}
          <More hasMore={next} />
        </Card>
      </>
    )}
  </Loaded>
);
