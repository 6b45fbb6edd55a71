import { FILES } from '../data-folder';

const KEY_BYTES = 32;

export function keyFrom(text: string): Buffer {
  const key = Buffer.from(text, 'base64url');
  if (key.length === KEY_BYTES) return key;
  throw new Error(
    `its ${FILES.sealingKey} is damaged. Restore that from a backup, or delete it and register each cluster again`,
  );
}
