import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { call } from '../api';
import { Card, PageHead } from '../components/parts';
import { Notice } from '../components/states';
import { useSession } from '../session';
import { useAction } from '../use-data';

/** The page that "fleetmend login" sends a person to. */
export function ConfirmLogin({ request }: { request: string }): JSX.Element {
  const [code, action] = [useRef<HTMLInputElement>(null), useAction()];
  const [isDone, setDone] = useState(false);
  const name = useSession().me.name.replace(/^user:/, '');
  function submit(event: Event): void {
    event.preventDefault();
    void action.run(async () => {
      await call('POST', '/v1/auth/device/confirm', { request, userCode: code.current?.value ?? '' });
      setDone(true);
    });
  }
  return (
    <>
      <PageHead title="Sign in on the command line" />
      <Card>
        {!/^[0-9a-f]{64}$/.test(request) ? (
          <Notice tone="bad">
            This address is cut short or changed. Open the whole address that the terminal shows.
          </Notice>
        ) : isDone ? (
          <p role="status">The code is right. Go back to your terminal, which now signs in as {name}.</p>
        ) : (
          <form class="narrow" onSubmit={submit}>
            <p>
              Go on only if you have just run <code>fleetmend login</code> yourself. Whoever ran it can then act as{' '}
              <b>{name}</b> for up to eight hours.
            </p>
            {action.error && <Notice tone="bad">{action.error}</Notice>}
            <div class="fields">
              <label>
                The code that your terminal shows
                <input ref={code} autocomplete="off" spellcheck={false} required onInput={action.clear} />
              </label>
            </div>
            <p>
              <button type="submit" class="primary" disabled={action.isBusy}>
                Sign the terminal in
              </button>
            </p>
          </form>
        )}
      </Card>
    </>
  );
}
