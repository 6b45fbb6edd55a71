import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { type ApiError, apiEvents } from './api';
import { Confirmation } from './components/dialog';
import { Brand, PageHead } from './components/parts';
import { Loaded } from './components/states';
import { useLocation } from './location';
import { SignIn } from './pages/sign-in';
import { Shell } from './shell';
import { identify, notePersonChosen, redeem, type Visitor } from './visitor';

export function App(): JSX.Element {
  const [visitor, setVisitor] = useState<Visitor>();
  const [error, setError] = useState<ApiError>();
  useLocation();
  useEffect(() => void (visitor?.me && notePersonChosen()), [visitor?.me]);
  // A problem with signing in is shown on the page where it happened, and on no later one.
  useEffect(() => setVisitor((last) => (last?.me ? { ...last, problem: undefined } : last)), [location.pathname]);
  useEffect(() => {
    void identify(setError).then(setVisitor);
    window.addEventListener(
      'hashchange',
      () => location.hash.startsWith('#link=') && identify(setError).then(setVisitor),
    );
    apiEvents.addEventListener('signed-out', () =>
      setVisitor((last) =>
        last?.me ? { problem: 'Your session has ended. Sign in again to go on where you were.' } : last,
      ),
    );
  }, []);
  if (!visitor)
    return (
      <main class="alone">
        {error && (
          <>
            <Brand />
            <PageHead title="Connecting" />
          </>
        )}
        <Loaded data={{ error }}>{() => null}</Loaded>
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
