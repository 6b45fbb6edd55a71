import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { FleetView } from '../functions/routes/overview';
import type { CallerView } from '../functions/routes/sign-in';
import { call, get } from './api';
import { Outcomes } from './components/outcomes';
import { Brand, PageHead, Time } from './components/parts';
import { PauseButton } from './components/pause';
import { Empty, Notice } from './components/states';
import { ThemeButton } from './components/theme';
import { AddCluster } from './pages/add-cluster';
import { Audit } from './pages/audit';
import { Cluster } from './pages/cluster';
import { Clusters } from './pages/clusters';
import { ConfirmLogin } from './pages/confirm-login';
import { Credentials } from './pages/credentials';
import { Fault } from './pages/fault';
import { Faults } from './pages/faults';
import { Overview } from './pages/overview';
import { Patches } from './pages/patches';
import { Policy } from './pages/policy';
import { followScrolling, savedScroll } from './scroll';
import { hasScope, SessionContext } from './session';
import { useAction, useData } from './use-data';
import { choosePersonNextTime } from './visitor';

const SLOW_POLL_MS = 20_000;
const SECTIONS = {
  '': 'Overview',
  faults: 'Faults',
  clusters: 'Clusters',
  credentials: 'Credentials',
  patches: 'Patches',
  audit: 'Audit trail',
  policy: 'Policy',
};

/** On a fault's page the cluster says what is shown. Elsewhere it is only a filter. */
const placeNow = (): string => location.pathname + (location.pathname.startsWith('/faults/') ? location.search : '');

function pageAt(section: string, name: string | undefined, me: CallerView): JSX.Element {
  if (section === 'faults' && name) return <Fault key={name} address={name} />;
  if (section === 'clusters' && name) return <Cluster key={name} name={name} />;
  if (section === 'login' && name) return <ConfirmLogin key={name} request={name} />;
  const pages: Partial<Record<string, JSX.Element | false>> = {
    '': <Overview />,
    faults: <Faults />,
    clusters: <Clusters />,
    'add-cluster': hasScope(me, 'register') && <AddCluster />,
    credentials: <Credentials />,
    patches: <Patches />,
    audit: <Audit />,
    policy: hasScope(me, 'read') && <Policy />,
  };
  return (
    (!name && pages[section]) || (
      <>
        <PageHead title="Nothing here" />
        <Empty title="There is no such page, or it is not for your team.">
          <a href="/">Go to the overview.</a>
        </Empty>
      </>
    )
  );
}

export function Shell({
  first,
  problem,
  onSignOut,
}: {
  first: CallerView;
  problem?: string;
  onSignOut(): void;
}): JSX.Element {
  const me = useData('me', () => get<CallerView>('/v1/me'), SLOW_POLL_MS).value ?? first;
  const fleet = useData('fleet', () => get<FleetView>('/v1/fleet'), SLOW_POLL_MS);
  const [signingOut, main, drawn] = [useAction(), useRef<HTMLElement>(null), useRef(placeNow())];
  const [, section = '', name] = location.pathname.split('/');
  const pause = fleet.value?.pause;
  // A screen reader, and the keyboard, start a new page at its top.
  useEffect(() => {
    if (drawn.current === placeNow()) return;
    drawn.current = placeNow();
    main.current?.focus({ preventScroll: true });
    signingOut.clear();
    if (savedScroll() === undefined) window.scrollTo(0, 0);
  });
  useEffect(followScrolling, []);
  async function signOut(): Promise<void> {
    choosePersonNextTime();
    await call('POST', '/v1/auth/logout', {});
    onSignOut();
  }

  return (
    <SessionContext.Provider value={{ me, fleet }}>
      <a class="skip" href="#main">
        Skip to the page
      </a>
      <header class="top">
        <a href="/" class="home">
          <Brand />
        </a>
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(
            ([path, label]) =>
              (path !== 'policy' || hasScope(me, 'read')) && (
                <a
                  key={path}
                  href={`/${path}`}
                  aria-current={path === section.replace('add-cluster', 'clusters') ? 'page' : undefined}
                >
                  {label}
                </a>
              ),
          )}
        </nav>
        <div class="account">
          <span class="who">
            <b>{me.name.replace(/^user:/, '')}</b>{' '}
            {[...me.scopes.filter((scope) => scope !== me.name), ...me.teams.map((team) => `team ${team.name}`)].join(
              ', ',
            )}
          </span>
          <ThemeButton />
          <button type="button" class="plain" onClick={() => signingOut.run(signOut)}>
            Sign out
          </button>
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        {problem && (
          <Notice tone="warn">
            {problem} You are still signed in as {me.name}.
          </Notice>
        )}
        {signingOut.error && <Notice tone="bad">You are still signed in. {signingOut.error}</Notice>}
        {pause && (
          <Notice tone="warn" action={<PauseButton isPaused={true} />}>
            <b>Repairs are paused in every cluster,</b> by {pause.by}, <Time at={pause.at} />.
            {pause.reason && ` Reason: ${pause.reason}`}
          </Notice>
        )}
        {pageAt(section, name, me)}
        <Outcomes />
      </main>
    </SessionContext.Provider>
  );
}
