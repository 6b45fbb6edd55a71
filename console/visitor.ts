import type { CallerView } from '../functions/routes/sign-in';
import { type ApiError, apiEvents, call, get } from './api';
import { navigate } from './location';

const RETRY_MS = 3000;
const CHOOSE_KEY = 'fleetmend-choose-person';

/** `link` is one that came to someone who is signed in already, and has not been used. */
export type Visitor = { me?: CallerView; problem?: string; link?: string };

/**
 * The identity provider keeps a session of its own, and would sign the same person in again without asking. After a
 * sign-out or a refusal, it is told to ask, until someone has signed in.
 */
export const mustChoosePerson = (): boolean => localStorage.getItem(CHOOSE_KEY) !== null;
export const choosePersonNextTime = (): void => localStorage.setItem(CHOOSE_KEY, 'true');
export const notePersonChosen = (): void => localStorage.removeItem(CHOOSE_KEY);

/** A single sign-on that failed leaves its reason here. */
function takeProblem(): string | undefined {
  const text = /(?:^|; )fleetmend_problem=([^;]+)/.exec(document.cookie)?.[1];
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS, and "fleetmend run" has none.
  document.cookie = 'fleetmend_problem=; Path=/; Max-Age=0';
  return (text && new URLSearchParams(`text=${text}`).get('text')) || undefined;
}

/** Repeats a call until the back end gives an answer that is not just a passing failure. */
async function untilAnswered<T>(ask: () => Promise<T>, onFailure: (error: ApiError) => void): Promise<T> {
  for (;;) {
    try {
      return await ask();
    } catch (error) {
      if (!(error as ApiError).mayPass) throw error;
      onFailure(error as ApiError);
    }
    await new Promise((resolve) => {
      setTimeout(resolve, RETRY_MS);
      // "Try again" sends this.
      apiEvents.addEventListener('changed', resolve, { once: true });
    });
  }
}

const startSession = (link: string): Promise<CallerView> => call('POST', '/v1/auth/session', {}, link);

export const redeem = (link: string, before: Visitor): Promise<Visitor> =>
  startSession(link).then(
    (me) => ({ me }),
    ({ message }: ApiError) => ({ me: before.me, problem: message }),
  );

/** Finds out who is signed in, or signs in with the link in the address. `onFailure` hears of each call that is repeated. */
export async function identify(onFailure: (error: ApiError) => void): Promise<Visitor> {
  const [link, problem] = [/^#link=([\w.-]+)$/.exec(location.hash)?.[1], takeProblem()];
  if (link) navigate(location.pathname + location.search, 'replaceState');
  const visitor: Visitor = await untilAnswered(() => get<CallerView>('/v1/me'), onFailure).then(
    (me) => ({ me, problem }),
    ({ status, message }: ApiError) => ({ problem: problem ?? (status === 401 ? undefined : message) }),
  );
  if (visitor.problem && !visitor.me) choosePersonNextTime();
  if (!link) return visitor;
  // Anyone can send a link, and what is done after it is done in its maker's name.
  if (visitor.me) return { me: visitor.me, link };
  return untilAnswered(() => startSession(link), onFailure).then(
    (me) => ({ me }),
    ({ message }: ApiError) => ({ problem: message }),
  );
}
