import { closeSync, openSync, readSync } from 'node:fs';

export const NOT_UTF8 = 'it is not UTF-8 text. If it is in UTF-16, Latin-1 or another encoding, save it as UTF-8';

export function cannotRead(error: unknown, what: string): Error {
  const causes: Partial<Record<string, string>> = {
    ENOENT: 'there is no such file',
    EISDIR: 'it is a folder',
    EACCES: 'permission is denied',
    ERR_ENCODING_INVALID_ENCODED_DATA: NOT_UTF8,
  };
  const { code = '', message } = error as NodeJS.ErrnoException;
  return new Error(`Cannot read ${what}: ${causes[code] ?? message}.`);
}

export function tooLarge(maxBytes: number): Error {
  const limit = maxBytes < 2 ** 20 ? `${maxBytes / 1024} KiB` : `${maxBytes / 2 ** 20} MiB`;
  return new Error(`it is larger than the limit of ${limit}`);
}

/** Stops at the limit, so the file may be a pipe or a device that never ends. The default suits keys and certificates. */
export function readBytes(file: string, maxBytes = 4 * 2 ** 20): Buffer {
  // The system gives memory only for the part that is written to.
  const buffer = Buffer.allocUnsafeSlow(maxBytes + 1);
  const descriptor = openSync(file, 'r');
  let size = 0;
  try {
    for (let read = 1; read > 0 && size <= maxBytes; size += read)
      read = readSync(descriptor, buffer, size, buffer.length - size, null);
  } finally {
    closeSync(descriptor);
  }
  if (size > maxBytes) throw tooLarge(maxBytes);
  return buffer.subarray(0, size);
}

export function decodeText(bytes: Uint8Array): string {
  const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  // Neither YAML nor JSON allows this character, and UTF-16 with no byte-order mark is full of it.
  if (text.includes('\0')) throw new Error(NOT_UTF8);
  return text;
}

/** Reads a file that a person wrote. It must be UTF-8, and may start with a byte-order mark. */
export function readTextFile(file: string, what: string, maxBytes: number): string {
  try {
    return decodeText(readBytes(file, maxBytes));
  } catch (error) {
    throw cannotRead(error, `the ${what} ${file}`);
  }
}
