import { documentsIn } from '../adapters/files/manifests/documents';
import { MAX_BYTES } from '../adapters/files/manifests/files';
import { cannotRead, decodeText, readBytes } from '../adapters/files/text-file';
import { type Path, valueAt } from '../graph/paths';
import type { Repository } from './repository';
import type { Written } from './unit';

export function textAt(value: unknown, ...path: Path): string | undefined {
  const found = valueAt(value, path);
  return typeof found === 'string' ? found : undefined;
}

export function listAt(value: unknown, ...path: Path): unknown[] {
  const found = valueAt(value, path);
  return Array.isArray(found) ? found : [];
}

export function readText(file: string, repository: Repository): string {
  try {
    const draft = repository.drafts.get(file);
    return decodeText(draft === undefined ? readBytes(file, MAX_BYTES) : Buffer.from(draft));
  } catch (error) {
    throw cannotRead(error, repository.show(file));
  }
}

/** The documents in a file. An error names the file and line, and quotes nothing. */
export function readWritten(file: string, repository: Repository): Written[] {
  const name = repository.show(file);
  return [...documentsIn(readText(file, repository), name)]
    .filter(({ value }) => value !== null)
    .map(({ value, lines }) => ({ value, locate: (path) => ({ file: name, line: lines.lineOf(path) }) }));
}

/** Nothing if it cannot be read. For where another step reports that, or where the answer is only a better line number. */
export function orNothing<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}

export const itemsOf = (written: Written, field: string): Written[] =>
  listAt(written.value, field).map((_, at) => partOf(written, field, at));

export const partOf = ({ value, locate }: Written, ...within: Path): Written => ({
  value: valueAt(value, within),
  locate: (path) => locate([...within, ...path]),
});

/** The documents in a field that holds YAML as text. A text of several lines begins on the line after its key. */
export function embeddedIn({ value: text, locate }: Written): Written[] {
  if (typeof text !== 'string') return [];
  return [...documentsIn(text, 'text')].map(({ value, lines }) => ({
    value,
    locate(path) {
      const { file, line } = locate([]);
      return { file, line: Math.max(1, line + (text.includes('\n') ? lines.lineOf(path) : 0)) };
    },
  }));
}
