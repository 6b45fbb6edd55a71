import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { Problem } from '../../shared/domain/errors';
import type { ApiPorts } from '../../shared/domain/ports';

// A page may end on a record that a team cannot see, and a cursor holds that record's id. So a team's are sealed.

const [NONCE_BYTES, TAG_BYTES] = [12, 16];

const keyOf = async (ports: ApiPorts): Promise<Buffer> =>
  Buffer.from(hkdfSync('sha256', await ports.adminToken(), '', 'cursors v1', 32));

export async function sealCursor(ports: ApiPorts, cursor: string): Promise<string> {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', await keyOf(ports), nonce);
  return Buffer.concat([nonce, cipher.update(cursor), cipher.final(), cipher.getAuthTag()]).toString('base64url');
}

export async function openCursor(ports: ApiPorts, sealed: string): Promise<string> {
  const [bytes, key] = [Buffer.from(sealed, 'base64url'), await keyOf(ports)];
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  } catch {
    throw new Problem(400, 'The "after" is not the "next" of an earlier page. Start again without it.');
  }
}
