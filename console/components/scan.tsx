import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { change } from '../api';
import { hasScope, useSession } from '../session';
import { Confirmation } from './dialog';

/** For one cluster, or with none, the fleet. A team may ask only for one. */
export function ScanButton({ cluster }: { cluster?: string }): JSX.Element | null {
  const { me } = useSession();
  const [state, setState] = useState<'idle' | 'asking' | 'asked'>('idle');
  const isTeamApprover = me.teams.some(({ scope }) => scope === 'approve');
  if (!hasScope(me, 'approve') && !(cluster && isTeamApprover)) return null;
  return (
    <>
      {state === 'asked' && (
        <span class="muted" role="status">
          A scan is on its way.
        </span>
      )}
      <button type="button" onClick={() => setState('asking')}>
        {cluster ? 'Scan this cluster' : 'Scan all clusters'}
      </button>
      {state === 'asking' && (
        <Confirmation
          title={`Scan ${cluster ?? 'every cluster'} now?`}
          confirm="Scan"
          onConfirm={() => change('POST', '/v1/scans', { cluster }).then(() => setState('asked'))}
          onClose={() => setState((last) => (last === 'asking' ? 'idle' : last))}
        >
          <p>A scan brings the credentials up to date. The faults that it finds become incidents, as policy says.</p>
        </Confirmation>
      )}
    </>
  );
}
