import { DecryptCommand, GenerateDataKeyCommand, KMSClient } from '@aws-sdk/client-kms';
import type { Sealer } from '../domain/ports';
import { awsSettings } from './aws-settings';
import { envelopeSealer } from './envelope';

function given(bytes: Uint8Array | undefined): Uint8Array {
  if (!bytes) throw new Error('KMS answered without a key');
  return bytes;
}

/** An envelope, because KMS itself encrypts at most 4,096 bytes. CloudTrail shows the cluster of each use. */
export function kmsSealer(KeyId: string, kms = new KMSClient(awsSettings())): Sealer {
  return envelopeSealer({
    async create(cluster) {
      const made = await kms.send(
        new GenerateDataKeyCommand({ KeyId, KeySpec: 'AES_256', EncryptionContext: { cluster } }),
      );
      return { key: given(made.Plaintext), wrapped: given(made.CiphertextBlob) };
    },
    async unwrap(cluster, CiphertextBlob) {
      return given(
        (await kms.send(new DecryptCommand({ KeyId, CiphertextBlob, EncryptionContext: { cluster } }))).Plaintext,
      );
    },
  });
}
