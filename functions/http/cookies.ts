import type { Request } from './index';

type CookieName = 'session' | 'login';

/** With this prefix, a browser takes the cookie from no sibling host. It needs HTTPS. */
const fullName = (name: CookieName, isSecure: boolean): string => `${isSecure ? '__Host-' : ''}fleetmend_${name}`;

export const isSecure = (origin: string): boolean => origin.startsWith('https:');

export function cookieIn({ cookies = [] }: Request, name: CookieName, secure: boolean): string | undefined {
  const start = `${fullName(name, secure)}=`;
  return cookies.find((cookie) => cookie.startsWith(start))?.slice(start.length) || undefined;
}

/** Lax, because the browser comes back from the provider, and from links in alerts, by a cross-site navigation. */
export const setCookie = (name: CookieName, origin: string, value: string, seconds: number): string =>
  `${fullName(name, isSecure(origin))}=${value}; Path=/; Max-Age=${seconds}; HttpOnly; SameSite=Lax${isSecure(origin) ? '; Secure' : ''}`;
