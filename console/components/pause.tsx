import { Fragment, type JSX } from 'preact';
import { useState } from 'preact/hooks';
import { change } from '../api';
import { clusterUrl } from '../location';
import { hasScope, useSession } from '../session';
import { Confirmation } from './dialog';
import { Notice } from './states';

const NAMED_CLUSTERS = 5;

/** For one cluster, or with none, the fleet. */
export function PauseButton({ cluster, isPaused }: { cluster?: string; isPaused: boolean }): JSX.Element | null {
  // Kept from the press, so that someone else's pause does not turn the open question round.
  const [verb, setVerb] = useState<'Pause' | 'Resume'>();
  if (!hasScope(useSession().me, 'approve')) return null;
  const where = cluster ?? 'every cluster';
  return (
    <>
      <button type="button" onClick={() => setVerb(isPaused ? 'Resume' : 'Pause')}>
        {isPaused ? 'Resume' : 'Pause'} {cluster ? 'repairs here' : 'all repairs'}
      </button>
      {verb && (
        <Confirmation
          title={`${verb} repairs in ${where}?`}
          confirm={verb}
          isDangerous={verb === 'Pause'}
          takesReason
          onConfirm={(reason) => change('POST', `/v1/${verb.toLowerCase()}`, { cluster, reason })}
          onClose={() => setVerb(undefined)}
        >
          <p>
            {verb === 'Pause'
              ? 'No new repair starts until someone resumes. One that has begun to write is finished, and undo still works.'
              : 'Automatic repairs start again, and so do those that were approved in the last hour.'}
          </p>
        </Confirmation>
      )}
    </>
  );
}

/** The clusters that have a pause of their own. The fleet's pause is shown above every page. */
export function PausedClusters(): JSX.Element | null {
  const paused = useSession().fleet.value?.paused ?? [];
  if (paused.length === 0) return null;
  return (
    <Notice tone="warn">
      Repairs are paused in{' '}
      {paused.slice(0, NAMED_CLUSTERS).map((name, at) => (
        <Fragment key={name}>
          {at > 0 && ', '}
          <a href={clusterUrl(name)}>{name}</a>
        </Fragment>
      ))}
      {paused.length > NAMED_CLUSTERS && ` and ${paused.length - NAMED_CLUSTERS} more`}. Nothing is repaired there until
      they are resumed, even if it is approved.
    </Notice>
  );
}
