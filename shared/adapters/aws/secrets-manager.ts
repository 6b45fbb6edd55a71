import { awsClient } from './aws-json';

export async function readSecret(SecretId: string): Promise<string> {
  const { SecretString } = await awsClient('secretsmanager')<{ SecretString?: string }>('GetSecretValue', { SecretId });
  if (!SecretString) throw new Error(`The secret ${SecretId} is empty.`);
  return SecretString.trim();
}
