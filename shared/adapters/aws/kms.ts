import { DecryptCommand, GenerateDataKeyCommand, type KMSClient } from '@aws-sdk/client-kms';
import type { Sealer } from '../../domain/ports';
import { envelopeSealer } from '../envelope';

function required(key: Uint8Array | undefined): Uint8Array {
  if (!key?.length) throw new Error('KMS answered without a key');
  return key;
}

/** Seals with a data key, because KMS itself encrypts at most 4,096 bytes. CloudTrail shows the cluster of each use. */
export function kmsSealer(KeyId: string, kms: KMSClient): Sealer {
  return envelopeSealer({
    async create(cluster) {
      const made = await kms.send(
        new GenerateDataKeyCommand({ KeyId, KeySpec: 'AES_256', EncryptionContext: { cluster } }),
      );
      return { key: required(made.Plaintext), wrapped: required(made.CiphertextBlob) };
    },
    async unwrap(cluster, CiphertextBlob) {
      const opened = await kms.send(new DecryptCommand({ KeyId, CiphertextBlob, EncryptionContext: { cluster } }));
      return required(opened.Plaintext);
    },
  });
}
