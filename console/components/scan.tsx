import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { change } from '../api';
import { hasScope, useSession } from '../session';
import { Confirmation } from './dialog';

const NOTICE_MS = 10_000;

/** For one cluster, or with none, the fleet. A team may ask only for one. */
export function ScanButton({ cluster }: { cluster?: string }): JSX.Element | null {
  const { me } = useSession();
  const [state, setState] = useState<'idle' | 'asking' | 'asked'>('idle');
  useEffect(() => {
    if (state !== 'asked') return;
    const timer = setTimeout(() => setState('idle'), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [state]);
  const isTeamApprover = me.teams.some(({ scope }) => scope === 'approve');
  if (!hasScope(me, 'approve') && !(cluster && isTeamApprover)) return null;
  return (
    <>
      {state === 'asked' && (
        <span class="muted" role="status">
          Asked for a scan.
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
