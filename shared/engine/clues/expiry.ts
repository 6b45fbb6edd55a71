import { X509Certificate } from 'node:crypto';
import { jsonIn } from '../../util/text';
import { DAY, SECOND } from '../../util/time';
import { unlessThrows } from '../errors';
import type { Live } from '../kube';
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

interface Claims {
  exp?: number;
  iat?: number;
  'kubernetes.io'?: { serviceaccount?: { uid?: string }; secret?: { uid?: string } };
}

/** Unverified, and empty for what is no JSON Web Token. */
export function jwtClaims(value: string): Claims {
  const payload = /^eyJ[\w-]+\.([\w-]+)\.[\w-]*$/.exec(value.trim())?.[1];
  return payload ? (jsonIn(Buffer.from(payload, 'base64url').toString()) ?? {}) : {};
}

function tokenExpiry(key: string, value: string): Expiry[] {
  const { exp = 0, iat = 0 } = jwtClaims(value);
  return exp > 0 && exp < 2 ** 36 ? [{ what: 'token', key, from: Number(iat) * SECOND || 0, until: exp * SECOND }] : [];
}

export function expiriesOf(secret: Live<'Secret'>): Expiry[] {
  const certificates = ownCertificatesOf(secret).flatMap(([key, chain]) =>
    // With its issuer. Further up, a chain may hold a cross-signature that has expired and is not needed.
    chain.slice(0, 2).map(
      ({ validFrom, validTo }): Expiry => ({
        what: 'certificate',
        key,
        from: Date.parse(validFrom),
        until: Date.parse(validTo),
      }),
    ),
  );
  return [
    ...certificates,
    ...Object.keys(secret.data ?? {}).flatMap((key) => tokenExpiry(key, decodedValue(secret, key))),
  ];
}

/** Those that have run out or soon will, the earliest first. */
export const dueExpiriesOf = (secret: Live<'Secret'>, now: number): Expiry[] =>
  expiriesOf(secret)
    .filter(({ from, until }) => until - now < Math.min(LONGEST_WARNING, (until - from) * WARN_AT_SHARE))
    .sort((a, b) => a.until - b.until);

export const codeOfExpiry = ({ what, until }: Expiry, now: number): `${Expiry['what']}-${'expired' | 'expiring'}` =>
  `${what}-${until <= now ? 'expired' : 'expiring'}`;
