import { X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { jsonIn } from '../../util/text';
import { DAY, SECOND } from '../../util/time';
import { unlessThrows } from '../errors';
import type { Live } from '../kube';
import { kubeconfigLoginIn, registryLoginsIn } from './embedded-credentials';
import { decodedValue } from './secrets';

/** cert-manager renews with a third of a lifetime left, so with a sixth left something is wrong. */
const WARN_AT_SHARE = 1 / 6;
const LONGEST_WARNING = 30 * DAY;

/** A certificate or token in a Secret. Only its key and dates come out of the data. */
export interface Expiry {
  what: 'certificate' | 'token';
  key: string;
  from: number;
  until: number;
  /** Set if it is a part of the key's value, and not all of it. */
  inside?: 'kubeconfig' | 'registry-login';
  /** For a registry's login. It comes from the data, so it is compared and never shown. */
  registry?: string;
  /** For a registry's login that is due: whether the Secret has other logins that are not. */
  hasValidOthers?: boolean;
}

export function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [])
    .slice(0, 200)
    .flatMap((each) => unlessThrows(() => new X509Certificate(each)) ?? []);
}

/** Those that a Secret can serve or present. A bundle of CAs to trust may well hold one that has expired. */
export function ownCertificatesOf(secret: Live<'Secret'>): [key: string, chain: X509Certificate[]][] {
  const keys = Object.keys(secret.data ?? {});
  if (!keys.some((key) => decodedValue(secret, key).includes('PRIVATE KEY-----'))) return [];
  const all = keys
    .map((key): [string, X509Certificate[]] => [key, certificatesIn(decodedValue(secret, key))])
    .filter(([, { length }]) => length > 0);
  const own = all.filter(([key]) => !/(?:^|[^a-z])ca(?:[^a-z]|cert|$)|bundle|trust/i.test(key));
  return own.length > 0 ? own : all.filter(([, { length }]) => length === 1);
}

/** Anyone can write a token. A claim of the wrong type counts as absent. */
const claim = <T extends z.ZodType>(schema: T): z.ZodCatch<z.ZodOptional<T>> => schema.optional().catch(undefined);
const withUid = claim(z.object({ uid: claim(z.string()) }));
const claimsSchema = z.object({
  exp: claim(z.number()),
  iat: claim(z.number()),
  sub: claim(z.string()),
  'kubernetes.io/serviceaccount/secret.name': claim(z.string()),
  'kubernetes.io': claim(z.object({ serviceaccount: withUid, secret: withUid })),
});
type Claims = Partial<z.infer<typeof claimsSchema>>;

/** Unverified, and empty for what is no JSON Web Token. */
export function jwtClaims(value: string): Claims {
  const payload = /^eyJ[\w-]+\.([\w-]+)\.[\w-]*$/.exec(value.trim())?.[1];
  return (payload && claimsSchema.safeParse(jsonIn(Buffer.from(payload, 'base64url').toString())).data) || {};
}

function tokenExpiry(key: string, { exp = 0, iat = 0 }: Claims): Expiry[] {
  return exp > 0 && exp < 2 ** 36 ? [{ what: 'token', key, from: iat * SECOND, until: exp * SECOND }] : [];
}

const certificateExpiry = (key: string, { validFrom, validTo }: X509Certificate): Expiry => ({
  what: 'certificate',
  key,
  from: Date.parse(validFrom),
  until: Date.parse(validTo),
});

/** With its issuer. Further up, a chain may hold a cross-signature that has expired and is not needed. */
const chainExpiries = (key: string, chain: X509Certificate[]): Expiry[] =>
  chain.slice(0, 2).map((each) => certificateExpiry(key, each));

function kubeconfigExpiries(key: string, value: string): Expiry[] {
  const login = kubeconfigLoginIn(value);
  if (!login) return [];
  // While a CA is being replaced, the old one is listed beside the new one.
  const lastAuthority = certificatesIn(login.authorities)
    .map((each) => certificateExpiry(key, each))
    .sort((a, b) => b.until - a.until)
    .slice(0, 1);
  return [
    ...chainExpiries(key, certificatesIn(login.certificate)),
    ...tokenExpiry(key, jwtClaims(login.token)),
    ...lastAuthority,
  ].map((each) => ({ ...each, inside: 'kubeconfig' }));
}

/** Amazon ECR's password is JSON in base64, with the time of its end in seconds. */
function ecrClaims(password: string): Claims {
  const { expiration } = (jsonIn(Buffer.from(password, 'base64').toString()) ?? {}) as { expiration?: unknown };
  return typeof expiration === 'number' ? { exp: expiration } : {};
}

const registryExpiries = (key: string, value: string): Expiry[] =>
  registryLoginsIn(key, value).flatMap(({ registry, password }) =>
    tokenExpiry(key, { ...ecrClaims(password), ...jwtClaims(password) }).map(
      (each): Expiry => ({ ...each, inside: 'registry-login', registry }),
    ),
  );

export function expiriesOf(secret: Live<'Secret'>): Expiry[] {
  const certificates = ownCertificatesOf(secret).flatMap(([key, chain]) => chainExpiries(key, chain));
  const others = Object.keys(secret.data ?? {}).flatMap((key) => {
    const value = decodedValue(secret, key);
    return [...tokenExpiry(key, jwtClaims(value)), ...kubeconfigExpiries(key, value), ...registryExpiries(key, value)];
  });
  return [...certificates, ...others];
}

/** A registry's token lasts for hours, and is often replaced only just in time. So it gets no warning. */
const isDue = ({ from, until, inside }: Expiry, now: number): boolean =>
  inside === 'registry-login' ? until <= now : until - now < Math.min(LONGEST_WARNING, (until - from) * WARN_AT_SHARE);

/** Those that have run out or soon will, the earliest first. */
export function dueExpiriesOf(secret: Live<'Secret'>, now: number): Expiry[] {
  const due = expiriesOf(secret).filter((each) => isDue(each, now));
  for (const key of new Set(due.flatMap(({ key, registry }) => (registry === undefined ? [] : key)))) {
    const expired = due.filter((each) => each.key === key);
    const hasValidOthers = registryLoginsIn(key, decodedValue(secret, key)).length > expired.length;
    for (const each of expired) each.hasValidOthers = hasValidOthers;
  }
  return due.sort((a, b) => a.until - b.until);
}

export const codeOfExpiry = ({ what, until }: Expiry, now: number): `${Expiry['what']}-${'expired' | 'expiring'}` =>
  `${what}-${until <= now ? 'expired' : 'expiring'}`;
