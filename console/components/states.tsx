import type { ComponentChildren, JSX } from 'preact';
import { type ApiError, apiEvents, STALLED } from '../api';
import type { Data } from '../use-data';
import { inLocalTime, type Tone } from '../words';

export const Notice = ({
  tone,
  action,
  children,
}: {
  tone: Tone;
  action?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element => (
  <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
    <div>{children}</div>
    {action}
  </div>
);

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element => (
  <div class="empty">
    <b>{title}</b>
    {children && <p>{children}</p>}
  </div>
);

export const Loading = (): JSX.Element => (
  <div class="loading" role="status">
    <span class="unseen">Loading</span>
    <i />
    <i />
    <i />
  </div>
);

function Failure({ error, isStale }: { error: ApiError; isStale: boolean }): JSX.Element {
  const retry = (
    <button type="button" onClick={() => apiEvents.dispatchEvent(new Event('changed'))}>
      Try again
    </button>
  );
  // Only a filter in the URL can make a read invalid.
  if (error.status === 400 && location.search)
    return (
      <Notice tone="bad" action={<a href={location.pathname}>Clear the filters</a>}>
        A filter in this page's address is not one that fleetmend knows. <small>{error.message}</small>
      </Notice>
    );
  return (
    <Notice tone={error.status === 0 ? 'warn' : 'bad'} action={(error.status === 0 || error.status >= 429) && retry}>
      {error.status === 0 && error !== STALLED ? (
        <>
          <b>Offline.</b> Check your network, and that the back end is running. This page keeps trying.
        </>
      ) : (
        error.message
      )}
      {isStale && ' What it shows may be out of date.'}
    </Notice>
  );
}

/** Draws what has been read, or says why it cannot. What is out of date is never shown as if it were current. */
export function Loaded<T>({
  data: { value, error },
  children,
}: {
  data: Data<T>;
  children(value: T): ComponentChildren;
}): JSX.Element {
  return (
    <>
      {error && <Failure error={error} isStale={value !== undefined} />}
      {value === undefined ? !error && <Loading /> : children(value)}
    </>
  );
}

export const Warnings = ({ of = [] }: { of?: string[] }): JSX.Element => (
  <>
    {of.map((warning) => (
      <Notice key={warning} tone="warn">
        {inLocalTime(warning)}
      </Notice>
    ))}
  </>
);
