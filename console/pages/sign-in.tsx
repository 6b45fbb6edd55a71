import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { CallerView } from '../../functions/routes/sign-in';
import { call, get, withQuery } from '../api';
import { Brand, Card, PageHead } from '../components/parts';
import { Notice } from '../components/states';
import { leaveWithoutAsking } from '../policy/draft';
import { useAction, useData } from '../use-data';
import { mustChoosePerson } from '../visitor';
import { inLocalTime } from '../words';

export function SignIn({ problem, onSignIn }: { problem?: string; onSignIn(me: CallerView): void }): JSX.Element {
  const singleSignOnUrl = useData('methods', () => get<{ singleSignOnUrl?: string }>('/v1/auth/methods'), Infinity)
    .value?.singleSignOnUrl;
  const [token, action] = [useRef<HTMLInputElement>(null), useAction()];
  function submit(event: Event): void {
    event.preventDefault();
    const typed = token.current?.value.trim() ?? '';
    void action.run(async () => {
      if (!/^[!-~]+$/.test(typed))
        throw new Error('That is not a token. One has no spaces or accents, so check what was pasted.');
      onSignIn(await call<CallerView>('POST', '/v1/auth/session', {}, typed));
    });
  }
  return (
    <main class="alone">
      <Brand />
      <Card>
        <PageHead title="Sign in" />
        {(action.error ?? problem) && <Notice tone="bad">{action.error ?? inLocalTime(problem ?? '')}</Notice>}
        {singleSignOnUrl && (
          <a
            class="button primary"
            href={withQuery(singleSignOnUrl, {
              next: location.pathname + location.search,
              choose: mustChoosePerson() || undefined,
            })}
            onClick={leaveWithoutAsking}
          >
            Sign in with single sign-on
          </a>
        )}
        <form onSubmit={submit}>
          <label>
            {singleSignOnUrl ? 'Or use an API token' : 'API token'}
            <input ref={token} type="password" autocomplete="off" required onInput={action.clear} />
          </label>
          <button type="submit" class={singleSignOnUrl ? undefined : 'primary'} disabled={action.isBusy}>
            Sign in with the token
          </button>
        </form>
        <p class="muted">
          On the command line, <code>fleetmend console</code> prints a link that signs you in.
        </p>
      </Card>
    </main>
  );
}
