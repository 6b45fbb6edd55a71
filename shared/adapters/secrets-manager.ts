import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { awsSettings } from './aws-settings';

export async function readSecret(SecretId: string): Promise<string> {
  const { SecretString } = await new SecretsManagerClient(awsSettings()).send(new GetSecretValueCommand({ SecretId }));
  if (!SecretString) throw new Error(`The secret ${SecretId} is empty.`);
  return SecretString.trim();
}
