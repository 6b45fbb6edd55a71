import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { CallerView } from '../functions/routes/sign-in';
import { type ApiError, apiEvents, call, get } from './api';
import { Loading } from './components/states';
import { navigate, useLocation } from './location';
import { SignIn } from './pages/sign-in';
import { Shell } from './shell';

type Visitor = { me: CallerView } | { problem?: string };

/** A single sign-on that failed leaves its reason here. */
function takeProblem(): string | undefined {
  const text = /(?:^|; )fleetmend_problem=([^;]+)/.exec(document.cookie)?.[1];
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS, and "fleetmend run" has none.
  document.cookie = 'fleetmend_problem=; Path=/; Max-Age=0';
  return (text && new URLSearchParams(`text=${text}`).get('text')) || undefined;
}

async function identify(): Promise<Visitor> {
  const [link, problem] = [/^#link=([\w.-]+)$/.exec(location.hash)?.[1], takeProblem()];
  if (link) navigate(location.pathname + location.search, 'replaceState');
  const linkProblem =
    link &&
    (await call('POST', '/v1/auth/session', {}, link).then(
      () => undefined,
      (error: ApiError) => error.message,
    ));
  try {
    return { me: await get<CallerView>('/v1/me') };
  } catch (error) {
    const { status, message } = error as ApiError;
    return { problem: linkProblem ?? problem ?? (status === 401 ? undefined : message) };
  }
}

export function App(): JSX.Element {
  const [visitor, setVisitor] = useState<Visitor>();
  useLocation();
  useEffect(() => {
    void identify().then(setVisitor);
    window.addEventListener('hashchange', () => location.hash.startsWith('#link=') && identify().then(setVisitor));
    apiEvents.addEventListener('signed-out', () =>
      setVisitor((last) =>
        last && 'me' in last ? { problem: 'Your session has ended. Sign in again to go on where you were.' } : last,
      ),
    );
  }, []);
  if (!visitor)
    return (
      <main class="alone">
        <Loading />
      </main>
    );
  if ('me' in visitor) return <Shell key={visitor.me.name} first={visitor.me} onSignOut={() => setVisitor({})} />;
  return <SignIn problem={visitor.problem} onSignIn={(me) => setVisitor({ me })} />;
}
