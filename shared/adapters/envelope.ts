import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { Sealer } from '../domain/ports';

const VERSION = 'v1';
const CIPHER = 'aes-256-gcm';

/** Where the 256-bit keys come from. `wrapped` is stored beside the ciphertext. */
interface Keys {
  create(cluster: string): Promise<{ key: Uint8Array; wrapped: Uint8Array }>;
  unwrap(cluster: string, wrapped: Uint8Array): Promise<Uint8Array>;
}

/** Seals as `v1.<wrapped key>.<nonce>.<tag>.<ciphertext>`, with the cluster's name as associated data. */
export function envelopeSealer(keys: Keys): Sealer {
  return {
    async seal(cluster, plaintext) {
      const { key, wrapped } = await keys.create(cluster);
      const nonce = randomBytes(12);
      const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(cluster));
      const ciphertext = Buffer.concat([cipher.update(plaintext), cipher.final()]);
      return [
        VERSION,
        ...[wrapped, nonce, cipher.getAuthTag(), ciphertext].map((part) => Buffer.from(part).toString('base64url')),
      ].join('.');
    },
    async open(cluster, sealed) {
      const [version, ...parts] = sealed.split('.');
      const [wrapped, nonce, tag, ciphertext] = parts.map((part) => Buffer.from(part, 'base64url'));
      try {
        if (version !== VERSION || !wrapped || !nonce || !tag || !ciphertext) throw new Error('unknown format');
        const decipher = createDecipheriv(CIPHER, await keys.unwrap(cluster, wrapped), nonce, { authTagLength: 16 });
        decipher.setAAD(Buffer.from(cluster)).setAuthTag(tag);
        return Buffer.concat([decipher.update(ciphertext), decipher.final()]).toString();
      } catch (error) {
        throw new Error(
          `The credentials of ${cluster} cannot be unsealed, perhaps because the key has changed (${(error as Error).message}).`,
        );
      }
    },
  };
}

/** For the embedded host, whose one key is a file. */
export const localSealer = (key: Uint8Array): Sealer =>
  envelopeSealer({ create: async () => ({ key, wrapped: new Uint8Array() }), unwrap: async () => key });
