import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { SignInPoll, StartedSignIn } from '../../functions/routes/device-sign-in';
import type { CallerView } from '../../functions/routes/sign-in';
import { whyForbidden } from '../../shared/domain/addresses';
import { messageOf } from '../../shared/util/errors';
import { counted } from '../../shared/util/text';
import { SECOND } from '../../shared/util/time';
import { ApiError, backendUrl, type Client, type ClientOptions, clientAt, clientOf, remote } from '../client';
import { Failure } from '../failure';
import { readLogins, saveLogin } from '../logins';
import { type Lines, show, tell, warn } from '../output';

/** Polls in a row that may get no answer. */
const PATIENCE = 3;

function describeCaller({ name, scopes, teams, expiresAt }: CallerView, url: string): Lines {
  return [
    `You are ${name} at ${url}${expiresAt ? `, until ${expiresAt}` : ''}.`,
    scopes.length > 0 && `For the whole fleet: ${scopes.join(', ')}.`,
    teams.map((team) => `For the team ${team.name}: ${team.scope}, in the namespaces ${team.namespaces.join(', ')}.`),
  ];
}

async function confirmed(client: Client, code: StartedSignIn): Promise<{ token: string; caller: CallerView }> {
  const { deviceCode, expiresInSeconds, intervalSeconds } = code;
  const deadline = Date.now() + expiresInSeconds * SECOND;
  for (let failures = 0; Date.now() < deadline; ) {
    await sleep(intervalSeconds * SECOND);
    try {
      const { token, caller } = await client.post<SignInPoll>('/v1/auth/device/token', { deviceCode });
      if (token && caller) return { token, caller };
      failures = 0;
    } catch (error) {
      if ((error instanceof ApiError && error.status < 500) || ++failures >= PATIENCE) throw error;
    }
  }
  throw new Failure('timed-out', 'Nobody entered the code in time. Run "fleetmend login" again.');
}

const endSession = (url: string, token: string): Promise<unknown> =>
  clientAt(url, token)
    .post('/v1/auth/logout')
    .catch((error) => {
      if (!(error instanceof ApiError && error.status === 401)) throw error;
    });

async function login(given: string | undefined, options: ClientOptions): Promise<void> {
  const url = backendUrl(options, given, 'Name it: fleetmend login https://fleetmend.example.com');
  const why = whyForbidden(url, 'service');
  if (why) throw new Error(`To sign in, the back end's address ${why}.`);
  const [client, earlier] = [clientAt(url), readLogins(options.dataDir).find((each) => each.url === url)];
  const code = await client.post<StartedSignIn>('/v1/auth/device');
  tell(`To sign in, open ${code.verificationUrl} and enter the code ${code.userCode}.`);
  tell('Waiting for that. If the browser says that you are refused, press Ctrl-C.');
  const { token, caller } = await confirmed(client, code);
  saveLogin(options.dataDir, url, token);
  // If that fails, it ends by itself within hours, and nobody holds it.
  if (earlier) await endSession(url, earlier.token).catch(() => {});
  show(options, caller, () => describeCaller(caller, url));
  if (process.env.FLEETMEND_TOKEN?.trim())
    warn('FLEETMEND_TOKEN is set, and commands use that. Unset it to act as yourself.');
  if (backendUrl(options) !== url) warn(`Commands go to ${backendUrl(options)}. Set FLEETMEND_URL to ${url}.`);
}

async function logout(given: string | undefined, options: ClientOptions & { person?: string }): Promise<void> {
  const { person, dataDir } = options;
  if (person) {
    const path = `/v1/sessions/${encodeURIComponent(person)}`;
    const answer = await clientOf(options, given).call<{ ended: number }>('DELETE', path);
    return show(options, answer, ({ ended }) => `Ended ${counted(ended, 'session')} of ${person}.`);
  }
  const url = backendUrl(options, given, 'You are not signed in anywhere.');
  const token = readLogins(dataDir).find((each) => each.url === url)?.token;
  if (!token) return show(options, { ended: 0 }, () => `You are not signed in at ${url}.`);
  saveLogin(dataDir, url, undefined);
  await endSession(url, token).catch((error) => {
    throw new Error(`The session is forgotten here, but the back end keeps it until it expires. ${messageOf(error)}`);
  });
  show(options, { ended: 1 }, () => `Signed out of ${url}.`);
}

export function addLoginCommands(root: Command): void {
  remote(root, 'login [url]', "sign in as yourself, with your organisation's identity provider").action(login);
  remote(root, 'logout [url]', 'end that session')
    .option('--person <name>', "as an admin, end all of someone else's sessions")
    .action(logout);
  remote(root, 'console', 'print a link that signs a browser in to the console as you, once').action(
    async (options: ClientOptions) => {
      const client = clientOf(options);
      const { path, expiresAt } = await client.post<{ path: string; expiresAt: string }>('/v1/auth/links');
      show(options, { url: client.url + path, expiresAt }, ({ url }) => url);
    },
  );
  remote(root, 'whoami', 'say who you are to the back end, and what you may do').action(
    async (options: ClientOptions) => {
      const client = clientOf(options);
      show(options, await client.get<CallerView>('/v1/me'), (caller) => describeCaller(caller, client.url));
    },
  );
}
