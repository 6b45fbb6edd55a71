import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { CallerView } from '../functions/routes/sign-in';
import { type ApiError, apiEvents, call, get } from './api';
import { Confirmation } from './components/dialog';
import { Loading } from './components/states';
import { navigate, useLocation } from './location';
import { SignIn } from './pages/sign-in';
import { Shell } from './shell';

/** `link` is one that came to someone who is signed in already, and has not been used. */
type Visitor = { me?: CallerView; problem?: string; link?: string };

/** A single sign-on that failed leaves its reason here. */
function takeProblem(): string | undefined {
  const text = /(?:^|; )fleetmend_problem=([^;]+)/.exec(document.cookie)?.[1];
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS, and "fleetmend run" has none.
  document.cookie = 'fleetmend_problem=; Path=/; Max-Age=0';
  return (text && new URLSearchParams(`text=${text}`).get('text')) || undefined;
}

const whoIsSignedIn = (): Promise<Visitor> =>
  get<CallerView>('/v1/me').then(
    (me) => ({ me }),
    ({ status, message }: ApiError) => ({ problem: status === 401 ? undefined : message }),
  );

const redeem = (link: string, before: Visitor): Promise<Visitor> =>
  call<CallerView>('POST', '/v1/auth/session', {}, link).then(
    (me) => ({ me }),
    ({ message }: ApiError) => ({ me: before.me, problem: message }),
  );

async function identify(): Promise<Visitor> {
  const [link, problem] = [/^#link=([\w.-]+)$/.exec(location.hash)?.[1], takeProblem()];
  if (link) navigate(location.pathname + location.search, 'replaceState');
  const visitor = await whoIsSignedIn();
  if (!link) return { ...visitor, problem: problem ?? visitor.problem };
  // Anyone can send a link, and what is done after it is done in its maker's name.
  return visitor.me ? { ...visitor, link } : redeem(link, visitor);
}

export function App(): JSX.Element {
  const [visitor, setVisitor] = useState<Visitor>();
  useLocation();
  useEffect(() => {
    void identify().then(setVisitor);
    window.addEventListener('hashchange', () => location.hash.startsWith('#link=') && identify().then(setVisitor));
    apiEvents.addEventListener('signed-out', () =>
      setVisitor((last) =>
        last?.me ? { problem: 'Your session has ended. Sign in again to go on where you were.' } : last,
      ),
    );
  }, []);
  if (!visitor)
    return (
      <main class="alone">
        <Loading />
      </main>
    );
  const { me, problem, link } = visitor;
  if (!me) return <SignIn problem={problem} onSignIn={(signedIn) => setVisitor({ me: signedIn })} />;
  return (
    <>
      <Shell key={me.name} first={me} problem={problem} onSignOut={() => setVisitor({})} />
      {link && (
        <Confirmation
          title="Sign in with this link?"
          confirm="Use the link"
          onConfirm={() => redeem(link, visitor).then(setVisitor)}
          onClose={() => setVisitor((last) => ({ ...last, link: undefined }))}
        >
          <p>
            You are signed in as <b>{me.name}</b>. The link signs you out, and in as whoever made it.
          </p>
        </Confirmation>
      )}
    </>
  );
}
