import { X509Certificate } from 'node:crypto';
import { FIELD_FORMS, isPullType, TOKEN_TYPE } from '../../findings/names';
import { placesAt, textAt } from '../../graph/paths';
import { SECOND } from '../../util/time';
import { kubeconfigLoginIn } from '../clues/embedded-credentials';
import { expiriesOf, jwtClaims } from '../clues/expiry';
import { decodedValue } from '../clues/secrets';
import { unlessThrows } from '../errors';
import type { AnyObject } from '../graph/references';
import type { Live } from '../kube';
import type { Credential } from './credential';

// Finds the dates on which an object's certificates and tokens end. Only keys and dates come out of its data.

export const BOOTSTRAP_TYPE = 'bootstrap.kubernetes.io/token';
const MAX_DATES = 50;
const MAX_EMBEDDED = 20;
const MAX_CERTIFICATES = 200;
const PEM = /-----BEGIN (?:TRUSTED |X509 )?CERTIFICATE-----([^-]+)-----END /g;
/** "-----BEGIN CERTIFICATE-----" and what follows it, in base64. */
const ENCODED_PEM = /LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t[A-Za-z0-9+/=]+/g;
const WEB_TOKEN = /(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*/g;
const JAVA_KEYSTORE = /^(?:feedfeed|cececece)/;
const CERTIFICATE_IN_KEYSTORE = Buffer.from('\0\x05X.509');
const LAST_DATE = Date.UTC(9999, 11, 31, 23, 59, 59);

/** One key of a Secret, or one webhook. */
export interface Dated extends Pick<Credential, 'key' | 'holds'> {
  until?: number;
}

const fromBase64 = (text: string): string => Buffer.from(text, 'base64').toString();
const endOf = ({ validTo }: X509Certificate): number => Date.parse(validTo);

/** An old root may not say that it is a CA. */
const isAuthority = (each: X509Certificate, at: number): boolean =>
  each.ca || (at > 0 && each.subject === each.issuer && !each.subjectAltName);

/** When each certificate ends, earliest first. Of several with one name, only the last to end counts. */
function lastEndsOf(certificates: X509Certificate[], end = endOf): number[] {
  const byName = new Map<string, number>();
  for (const each of certificates) {
    const name = `${each.subject} ${each.ca ? '' : each.subjectAltName}`;
    byName.set(name, Math.max(end(each), byName.get(name) ?? -Infinity));
  }
  return [...byName.values()].sort((a, b) => a - b);
}

/**
 * A certificate ends no later than its issuer, whatever their order. A bundle of CAs often keeps some that
 * have been replaced or have expired, so it ends with the next one to go that has no successor.
 */
function endsOfCertificates(certificates: X509Certificate[], now: number): Omit<Dated, 'key'>[] {
  const authorities = certificates.filter(isAuthority);
  function endWithIssuer(leaf: X509Certificate): number {
    const issuers = authorities.filter((each) => leaf.checkIssued(each)).map(endOf);
    return Math.min(endOf(leaf), issuers.length > 0 ? Math.max(...issuers) : Infinity);
  }
  const leaves = certificates.filter((each) => !authorities.includes(each));
  const [ofLeaves] = lastEndsOf(leaves, endWithIssuer);
  // Further up, a chain may hold a cross-signature that is not needed.
  const ends = certificates[0]?.ca ? lastEndsOf(authorities) : [];
  return [
    { holds: 'certificate' as const, until: ofLeaves },
    { holds: 'ca' as const, until: ends.find((end) => end > now) ?? ends.at(-1) },
  ].filter(({ until }) => until !== undefined);
}

/** Also where a file has indented the lines, escaped their ends, or joined them. */
function pemCertificatesIn(text: string): X509Certificate[] {
  const bodies = Array.from(text.matchAll(PEM), ([, body = '']) => body.replace(/\\[rn]|[\s\\]/g, ''));
  return bodies
    .slice(0, MAX_CERTIFICATES)
    .flatMap((body) => unlessThrows(() => new X509Certificate(Buffer.from(body, 'base64'))) ?? []);
}

/** A certificate in DER, or those in a Java keystore, which does not encrypt them. */
function binaryCertificatesIn(bytes: Buffer): X509Certificate[] {
  const starts = bytes[0] === 0x30 && bytes[1] === 0x82 ? [0] : [];
  let at = JAVA_KEYSTORE.test(bytes.toString('hex', 0, 4)) ? bytes.indexOf(CERTIFICATE_IN_KEYSTORE) : -1;
  for (; at >= 0 && starts.length < MAX_CERTIFICATES; at = bytes.indexOf(CERTIFICATE_IN_KEYSTORE, at + 1))
    starts.push(at + CERTIFICATE_IN_KEYSTORE.length + 4);
  return starts.flatMap((start) => unlessThrows(() => new X509Certificate(bytes.subarray(start))) ?? []);
}

/** What a value holds in any form: alone, or inside a configuration file. */
function datesInValue(bytes: Buffer, now: number): Omit<Dated, 'key'>[] {
  const text = bytes.toString();
  // Its other contexts may be long out of use, and the clue has read the current one. With none, they all count.
  if (Object.values(kubeconfigLoginIn(text) ?? {}).some(Boolean)) return [];
  const embedded = (form: RegExp): string[] => (text.match(form) ?? []).slice(0, MAX_EMBEDDED);
  const pems = [text, ...embedded(ENCODED_PEM).map(fromBase64)];
  const groups = [...pems.map(pemCertificatesIn), binaryCertificatesIn(bytes)];
  const tokenEnds = embedded(WEB_TOKEN)
    .map((token) => jwtClaims(token).exp)
    .flatMap((exp) => (typeof exp === 'number' ? exp * SECOND : []));
  return [
    ...groups.flatMap((certificates) => endsOfCertificates(certificates, now)),
    ...tokenEnds.filter((until) => until > 0).map((until) => ({ holds: 'token' as const, until })),
  ];
}

/** The earliest date under each key, with the earliest of them all first. */
function earliestByKey(dates: Dated[]): Dated[] {
  const byKey = new Map<string | undefined, Dated>();
  const valid = dates.filter(({ until = Number.NaN }) => until <= LAST_DATE);
  for (const each of valid.sort((a, b) => Number(a.until) - Number(b.until)))
    if (!byKey.has(each.key)) byKey.set(each.key, { ...each, until: Math.max(0, Number(each.until)) });
  return [...byKey.values()].slice(0, MAX_DATES);
}

/** One entry for each key that expires. A Secret in which nothing expires has one entry, with no key. */
export function datesOfSecret(secret: Live<'Secret'>, now: number): Dated[] {
  const { type, data = {} } = secret;
  // Every such Secret also has the cluster's own CA, which is not the Secret's to renew.
  if (type === TOKEN_TYPE) return [{ holds: 'account-token' }];
  const inValues = Object.entries(data).flatMap(([key, value]) =>
    datesInValue(Buffer.from(value ?? '', 'base64'), now).map((each) => ({ ...each, key })),
  );
  // A token's claims can be anything, and one odd Secret must not end the scan of a whole cluster.
  const ofClues = expiriesOf(secret).map(
    ({ what, key, until, inside }): Dated => ({ key, until, holds: inside === 'registry-login' ? inside : what }),
  );
  const ofBootstrap: Dated[] =
    type === BOOTSTRAP_TYPE
      ? [{ key: 'expiration', holds: 'token', until: Date.parse(decodedValue(secret, 'expiration')) }]
      : [];
  const all = isPullType(type) ? ofClues : [...inValues, ...ofClues, ...ofBootstrap];
  const dates = earliestByKey(all.filter(({ key = '' }) => FIELD_FORMS.key.test(key)));
  return dates.length > 0 ? dates : [{ holds: isPullType(type) ? 'registry-login' : 'other' }];
}

/** The CAs with which the API server trusts a configuration's webhooks, or an APIService. */
export function datesOfBundles(object: AnyObject, now: number): Dated[] {
  const top = { value: object };
  const bundles = [
    ...placesAt(top, 'webhooks[]').map((each) => [textAt(each, 'name'), textAt(each, 'clientConfig.caBundle')]),
    ['caBundle', textAt(top, 'spec.caBundle')],
  ];
  return earliestByKey(
    bundles
      .flatMap(([key, bundle = '']) =>
        endsOfCertificates(pemCertificatesIn(fromBase64(bundle)), now).map(({ until }) => ({ key, until })),
      )
      .map((each) => ({ ...each, holds: 'ca' })),
  );
}
