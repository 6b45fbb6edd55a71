import type { Sealer } from '../../domain/ports';
import { envelopeSealer } from '../envelope';
import { awsClient } from './aws-json';

type DataKey = Partial<Record<'Plaintext' | 'CiphertextBlob', string>>;

function bytesOf(base64: string | undefined): Uint8Array {
  if (!base64) throw new Error('KMS answered without a key');
  return Buffer.from(base64, 'base64');
}

/** An envelope, because KMS itself encrypts at most 4,096 bytes. CloudTrail shows the cluster of each use. */
export function kmsSealer(KeyId: string, kms = awsClient('kms')): Sealer {
  return envelopeSealer({
    async create(cluster) {
      const made = await kms<DataKey>('GenerateDataKey', { KeyId, KeySpec: 'AES_256', EncryptionContext: { cluster } });
      return { key: bytesOf(made.Plaintext), wrapped: bytesOf(made.CiphertextBlob) };
    },
    async unwrap(cluster, wrapped) {
      const CiphertextBlob = Buffer.from(wrapped).toString('base64');
      return bytesOf(
        (await kms<DataKey>('Decrypt', { KeyId, CiphertextBlob, EncryptionContext: { cluster } })).Plaintext,
      );
    },
  });
}
