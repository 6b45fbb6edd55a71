import { plain, sha256 } from '../../util/text';
import { DAY, HOUR, iso, MINUTE } from '../../util/time';
import { newSecret } from '../../util/tokens';
import { Problem } from '../errors';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { audit } from '../timeline/audit';
import { type Holder, nameOf, PERSON_PREFIX } from './holders';

/** A person's groups are read when they sign in, so this is how long a change at the provider can go unseen. */
export const SESSION_LIFETIME = 8 * HOUR;
const LINK_LIFETIME = 15 * MINUTE;
export const SESSION_PREFIX = 'fms.';
export const LINK_PREFIX = 'fml.';

export interface Session {
  /** The hash of its token. */
  id: string;
  holder: Holder;
  /** For a browser's: where it signed in. Its token then counts only as a cookie. */
  origin?: string;
  /** It is 0 for a link that has been used. */
  expiresAt: number;
  /** Set for a link, which is good for nothing but to begin one session before this time. */
  redeemBy?: number;
}

/** Kept a little longer than they last, so that the holder can be told that one has expired. */
const sessions = collection<Session>('sessions', {
  expiresAt: ({ expiresAt, redeemBy }) => redeemBy ?? expiresAt + 7 * DAY,
});

/** A session that is made from another credential ends no later than that credential. */
const endOfSession = (ports: CorePorts, notAfter = Infinity): number =>
  Math.min(notAfter, ports.now() + SESSION_LIFETIME);

/** The token is stored only as its hash. */
async function issue(
  ports: CorePorts,
  prefix: string,
  terms: Omit<Session, 'id' | 'expiresAt'>,
  notAfter?: number,
): Promise<Session & { token: string }> {
  const token = prefix + newSecret();
  const session = { ...terms, id: sha256(token), expiresAt: endOfSession(ports, notAfter) };
  await sessions.create(ports, session.id, session);
  return { ...session, token };
}

export async function startSession(
  ports: CorePorts,
  holder: Holder,
  origin?: string,
  notAfter?: number,
): Promise<Session & { token: string }> {
  const session = await issue(ports, SESSION_PREFIX, { holder, origin }, notAfter);
  const who = 'person' in holder ? `as the provider's user ${plain(holder.person.id)}` : 'with a token';
  const detail = `${origin ? 'In a browser' : 'On the command line'}, ${who}, until ${iso(session.expiresAt)}`;
  await audit(ports, { action: 'login', by: nameOf(holder), detail });
  return session;
}

/** The path of a link that signs one browser in. Its code is in the fragment, which reaches no server's log. */
export async function createLink(
  ports: CorePorts,
  holder: Holder,
  notAfter?: number,
): Promise<{ path: string; expiresAt: number }> {
  const expiresAt = ports.now() + LINK_LIFETIME;
  const { token } = await issue(ports, LINK_PREFIX, { holder, redeemBy: expiresAt }, notAfter);
  return { path: `/#link=${token}`, expiresAt };
}

/** Makes a link of a code that only its hash is known of. The command line that made the code can then use it. */
export async function createLinkFor(ports: CorePorts, hash: string, holder: Holder, notAfter?: number): Promise<void> {
  const link = { id: hash, holder, redeemBy: ports.now() + LINK_LIFETIME, expiresAt: endOfSession(ports, notAfter) };
  if (!(await sessions.create(ports, hash, link))) throw new Problem(409, 'That sign-in has been confirmed already.');
}

/** Uses a link up. Nothing if there is none with that code. Its record stays, so that the same code cannot be confirmed again. */
export async function takeLink(ports: CorePorts, token: string): Promise<Session | undefined> {
  let link: Session | undefined;
  await sessions.update(ports, sha256(token), (current) => {
    link = current?.redeemBy && current.expiresAt > ports.now() ? current : undefined;
    return link ? { ...link, expiresAt: 0 } : current;
  });
  return link;
}

export async function redeemLink(ports: CorePorts, token: string): Promise<Session> {
  const link = await takeLink(ports, token);
  if (link) return link;
  throw new Problem(401, 'That link has been used, or is over 15 minutes old. For another, run "fleetmend console".');
}

export async function sessionOf(ports: CorePorts, token: string): Promise<Session> {
  const session = await sessions.get(ports, sha256(token));
  const again = 'Sign in again: on the command line, with "fleetmend login".';
  if (!session || session.redeemBy)
    throw new Problem(401, `That sign-in has ended, or was made at another back end. ${again}`);
  if (session.expiresAt <= ports.now())
    throw new Problem(401, `The sign-in of ${nameOf(session.holder)} expired at ${iso(session.expiresAt)}. ${again}`);
  return session;
}

export async function endSession(ports: CorePorts, { id, holder }: Session): Promise<void> {
  await sessions.update(ports, id, () => undefined);
  await audit(ports, { action: 'logout', by: nameOf(holder) });
}

/** Signs a person out everywhere, and returns how many sessions that ended. */
export async function endSessionsOf(ports: CorePorts, name: string, by: string): Promise<number> {
  const names = [name, PERSON_PREFIX + name].map((each) => each.toLowerCase());
  let ended = 0;
  for await (const { id, holder, expiresAt } of sessions.all(ports)) {
    if (!names.includes(nameOf(holder).toLowerCase()) || expiresAt <= ports.now()) continue;
    await sessions.update(ports, id, () => undefined);
    ended++;
  }
  if (ended === 0)
    throw new Problem(404, `${plain(name)} is not signed in. The audit trail's "login" entries give people's names.`);
  await audit(ports, { action: 'logout', by, detail: `Ended every session of ${plain(name)}.` });
  return ended;
}
