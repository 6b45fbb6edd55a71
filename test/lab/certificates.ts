import { KeyObject, webcrypto } from 'node:crypto';
import 'reflect-metadata';
import * as x509 from '@peculiar/x509';
import { base64 } from './kube-api';

const P256 = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const inDays = (days) => new Date(Date.now() + days * 86_400_000);

/** With no `host` or `user` it is a CA, and with no `issuer` it signs itself. `from` and `until` are in days from now. */
export async function certificate({ host, user, issuer, from = -1, until = 365 } = {}) {
  const keys = await webcrypto.subtle.generateKey(P256, true, ['sign', 'verify']);
  const subject = `CN=${host ?? user ?? 'lab-ca'}`;
  const made = await x509.X509CertificateGenerator.create({
    ...{ subject, issuer: issuer?.subject ?? subject, notBefore: inDays(from), notAfter: inDays(until) },
    ...{ signingAlgorithm: P256, publicKey: keys.publicKey, signingKey: (issuer?.keys ?? keys).privateKey },
    extensions: [
      host
        ? new x509.SubjectAlternativeNameExtension([{ type: 'dns', value: host }])
        : new x509.BasicConstraintsExtension(!user),
    ],
  });
  const [cert, key] = [
    `${made.toString('pem')}\n`,
    KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }),
  ];
  return { subject, keys, cert, key, data: { 'tls.crt': base64(cert), 'tls.key': base64(key) } };
}

/** An unsigned token, with its dates in days from now. */
export function jwt(from, until) {
  const parts = [{ alg: 'none' }, { iat: Math.floor(inDays(from) / 1000), exp: Math.floor(inDays(until) / 1000) }];
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.c2lnbmF0dXJl`;
}
