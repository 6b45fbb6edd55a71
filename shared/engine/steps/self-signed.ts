import 'reflect-metadata';
import { createPrivateKey, createPublicKey, KeyObject, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import { DAY, MINUTE } from '../../util/time';

const P256 = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

async function keysOf(pem: string): Promise<webcrypto.CryptoKeyPair> {
  const [secret, known] = [createPrivateKey(pem), createPublicKey(pem)].map((key) => key.export({ format: 'jwk' }));
  return {
    privateKey: await webcrypto.subtle.importKey('jwk', secret ?? {}, P256, true, ['sign']),
    publicKey: await webcrypto.subtle.importKey('jwk', known ?? {}, P256, true, ['verify']),
  };
}

/** A server certificate and its PKCS#8 key, as PEM. It is no CA, so trusting it trusts only these names. */
export async function selfSignedPair(
  dnsNames: string[],
  days: number,
  privateKey?: string,
): Promise<{ certificate: string; privateKey: string }> {
  const keys = privateKey
    ? await keysOf(privateKey)
    : await webcrypto.subtle.generateKey(P256, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [(dnsNames[0] ?? '').slice(0, 64)] }],
    notBefore: new Date(Date.now() - 5 * MINUTE),
    notAfter: new Date(Date.now() + days * DAY),
    signingAlgorithm: P256,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(dnsNames.map((value) => ({ type: 'dns' as const, value }))),
    ],
  });
  return {
    certificate: `${certificate.toString('pem')}\n`,
    privateKey: KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}
