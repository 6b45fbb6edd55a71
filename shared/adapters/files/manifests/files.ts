import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { allReferencesOf, isFields } from '../../../engine/graph/references';
import type { Manifested } from '../../../engine/scan/outline';
import { FIELD_FORMS } from '../../../findings/names';
import type { Table } from '../../../graph/table';
import { messageOf } from '../../../util/errors';
import { cannotRead, decodeText, readBytes, tooLarge } from '../text-file';
import { documentsIn } from './documents';
import { KUBERNETES_LIST, objectsIn } from './objects';

/** Limits for one file. Small objects and small values take far more memory than their bytes do. */
export const MAX_BYTES = 64 * 2 ** 20;
const MAX_OBJECTS = 200_000;
const MAX_REFERENCES = 250_000;
const MAX_VALUES = 3_500_000;
const MAX_NOTICES = 1000;
/** A scan keeps every object until it ends, so all files together have a limit too. */
const MAX_VALUES_IN_ALL = 10_000_000;
/** For a longer text, garbage is collected more often. V8 would first let the heap grow to four times what is in use. */
const LARGE_TEXT = 8 * 2 ** 20;
export const STANDARD_INPUT = '<stdin>';

/** What a person should know of how the manifests were read. */
export interface Reading {
  notices: string[];
  /** One for each file or folder that could not be read. */
  refusals: string[];
}

async function readStandardInput(): Promise<Buffer> {
  const buffer = Buffer.allocUnsafeSlow(MAX_BYTES);
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if (size + chunk.length > MAX_BYTES) throw tooLarge(MAX_BYTES);
    size += chunk.copy(buffer, size);
  }
  return buffer.subarray(0, size);
}

async function textOf(path: string, name: string): Promise<string> {
  try {
    return decodeText(path === '-' ? await readStandardInput() : readBytes(path, MAX_BYTES));
  } catch (error) {
    throw cannotRead(error, name);
  }
}

/** The API server would refuse it, and meanwhile nothing that means it finds it. */
export function invalidNamesIn({ object: { kind, metadata }, locate }: Manifested): string[] {
  const name = { Namespace: FIELD_FORMS.namespace, Secret: FIELD_FORMS.name, ServiceAccount: FIELD_FORMS.name }[kind];
  return Object.entries({ name, namespace: FIELD_FORMS.namespace }).flatMap(([field, form]) => {
    const value = metadata.generateName ? undefined : metadata[field as 'name' | 'namespace'];
    if (value === undefined || !form || form.test(value.replace(/^RELEASE-NAME/, 'a')) || /[$<{]/.test(value))
      return [];
    const { file, line } = locate(['metadata', field]);
    return `${file}:${line}: the ${field} of this ${kind} is not valid, so Kubernetes will refuse it. It takes lower-case letters, digits and dashes.`;
  });
}

interface Contents {
  manifests: Manifested[];
  notices: string[];
  /** Whether it has neither an object nor a List. */
  isEmpty: boolean;
  values: number;
}

function contentsOf(text: string, file: string, namespace: string | undefined, table?: Table): Contents {
  if (text.length > LARGE_TEXT) setFlagsFromString('--heap-growing-percent=15');
  const manifests: Manifested[] = [];
  const notices: string[] = [];
  let [isEmpty, values, references, noticeCount] = [true, 0, 0, 0];
  const notice = (words: () => string): void => void (++noticeCount <= MAX_NOTICES && notices.push(words()));
  for (const document of documentsIn(text, file, KUBERNETES_LIST)) {
    values += document.size;
    const objects = objectsIn(document, file, namespace);
    for (const object of objects) {
      manifests.push(object);
      references += allReferencesOf(object.object, table).length;
      for (const words of invalidNamesIn(object)) notice(() => words);
    }
    if (manifests.length > MAX_OBJECTS || references > MAX_REFERENCES || values > MAX_VALUES)
      throw new Error(
        `Cannot read ${file}: it holds more than the limit of ${MAX_OBJECTS} objects, ${MAX_REFERENCES} references between them, or ${MAX_VALUES} values. Split it into several files.`,
      );
    const isList = isFields(document.value) && 'items' in document.value;
    isEmpty &&= objects.length === 0 && !isList;
    if (document.duplicateAt)
      notice(() => `${file}:${document.duplicateAt}: a key is given twice, and the last one counts.`);
    if (objects.length === 0 && document.value !== null && !isList)
      notice(
        () =>
          `${file}:${document.lines.lineOf([])}: this is no Kubernetes object, so it was passed over. It needs apiVersion and kind.`,
      );
    if (objects.some(({ object }) => object.apiVersion.startsWith('kustomize.config')))
      notice(
        () => `${file}: its names, namespaces and patches were not applied. Scan what "kubectl kustomize" makes of it.`,
      );
  }
  if (noticeCount > MAX_NOTICES) notices.push(`${file} has ${noticeCount - MAX_NOTICES} more notices like these.`);
  return { manifests, notices, isEmpty, values };
}

interface ReadOptions {
  /** The folder that relative paths start from. */
  root: string;
  namespace?: string;
  table?: Table;
  /** A text to read in place of a file's own. */
  draftOf?(file: string): string | undefined;
}

/** The objects in files and standard input. A file that cannot be read is left out whole, and the rest are read. */
export async function readManifests(
  files: string[],
  { root, namespace, table, draftOf }: ReadOptions,
): Promise<Reading & Pick<Contents, 'manifests' | 'isEmpty'> & { read: Set<string> }> {
  const [read, refusals] = [[] as Contents[], [] as string[]];
  const readPaths = new Set<string>();
  let values = 0;
  for (const path of new Set(files)) {
    const file = path === '-' ? STANDARD_INPUT : path;
    try {
      if (values > MAX_VALUES_IN_ALL)
        throw new Error(
          `Cannot read ${file}: the files before it hold more than the limit of ${MAX_VALUES_IN_ALL} values.`,
        );
      const contents = contentsOf(
        draftOf?.(resolve(root, path)) ?? (await textOf(path === '-' ? path : resolve(root, path), file)),
        file,
        namespace,
        table,
      );
      values += contents.values;
      read.push(contents);
      readPaths.add(path);
    } catch (error) {
      refusals.push(messageOf(error));
    }
  }
  return {
    manifests: read.flatMap((each) => each.manifests),
    notices: read.flatMap((each) => each.notices),
    refusals,
    read: readPaths,
    isEmpty: read.every(({ isEmpty }) => isEmpty),
  };
}
