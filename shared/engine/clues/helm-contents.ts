import { gunzipSync } from 'node:zlib';
import { parse } from 'yaml';
import { MIB } from '../../util/sizes';
import { unlessThrows } from '../errors';
import { KubeError, type Ref } from '../kube';

// A tenant can write a release too, and 1 MB of it can unpack to far more. Parsing JSON or YAML takes up to 50 times
// the memory of its text. So only the manifests are cut out of a release, and only small parts of them are parsed.

const MAX_RELEASE_BYTES = 16 * MIB;
const MAX_PARSED_AT_ONCE = MIB / 8;
const MAX_PARSED_IN_ALL = 2 * MIB;
const [QUOTE, BACKSLASH] = Buffer.from('"\\');

export interface Contents {
  /** Where the release installs its objects. Helm may keep the release itself in another namespace. */
  namespace?: string;
  /** The object is among the release's manifests or hooks. */
  holds: boolean;
  /** Some manifest or hook of the release has its name as a value. */
  mentions: boolean;
  /** The type that the release gives a Secret. */
  type?: string;
  /** Those that the release gives an account. */
  pullSecrets?: string[];
  /** The release's chart, and the template that made the object. */
  chart?: { name: string; version?: string; template?: string };
}

interface Head {
  kind?: string;
  metadata?: { name?: string; namespace?: string };
  type?: string;
  items?: unknown;
  imagePullSecrets?: unknown;
}

const tooLarge = (release: string, why: string): KubeError =>
  new KubeError(413, `The Helm release in ${release} is too large to read: ${why}.`);

function unpack(encoded: string, release: string): Buffer {
  try {
    return gunzipSync(Buffer.from(encoded, 'base64'), { maxOutputLength: MAX_RELEASE_BYTES });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE')
      throw tooLarge(release, `it unpacks to more than ${MAX_RELEASE_BYTES / MIB} MiB`);
    // Helm could not read it either.
    return Buffer.alloc(0);
  }
}

/** The JSON string whose opening quote is at `start`. */
function stringAt(json: Buffer, start: number): string {
  let end = start + 1;
  while (end < json.length && json[end] !== QUOTE) end += json[end] === BACKSLASH ? 2 : 1;
  return unlessThrows(() => JSON.parse(json.toString('utf8', start, end + 1))) ?? '';
}

/** The YAML documents of the release's manifest, and of each hook's. */
function* documentsIn(json: Buffer): Generator<string> {
  const field = '"manifest":"';
  for (let at = json.indexOf(field); at >= 0; at = json.indexOf(field, at + field.length)) {
    const manifest = stringAt(json, at + field.length - 1);
    let start = 0;
    for (const { index, 0: separator } of manifest.matchAll(/^---.*$/gm)) {
      yield manifest.slice(start, index);
      start = index + separator.length;
    }
    yield manifest.slice(start);
  }
}

/** Helm writes the release's namespace after its values, which may have a field of that name too. */
function namespaceIn(json: Buffer): string | undefined {
  const field = '"namespace":"';
  const at = json.lastIndexOf(field);
  return at < 0 ? undefined : stringAt(json, at + field.length - 1);
}

/** Helm writes the chart's name first, and its version before any other field of that name. */
function chartIn(json: Buffer): Contents['chart'] {
  const [nameField, versionField] = ['"chart":{"metadata":{"name":"', '"version":"'];
  const at = json.indexOf(nameField);
  if (at < 0) return undefined;
  const versionAt = json.indexOf(versionField, at);
  return {
    name: stringAt(json, at + nameField.length - 1),
    version: versionAt < 0 ? undefined : stringAt(json, versionAt + versionField.length - 1),
  };
}

/** The top-level fields of a document that say which object it is. It is empty unless they are in block style. */
function headOf(document: string): string {
  const nextField = /^[^\s#-]/gm;
  let head = '';
  for (const { index } of document.matchAll(/^(?:kind|type|metadata|items):/gm)) {
    nextField.lastIndex = index + 1;
    head += document.slice(index, nextField.exec(document)?.index);
    if (head.length > MAX_PARSED_AT_ONCE) break;
  }
  return head;
}

/** The document's object, and those in it if it is a List. */
function objectsIn(yaml: string): (Head | null)[] {
  const parsed: Head | null = unlessThrows(() => parse(yaml, { uniqueKeys: false, logLevel: 'silent' })) ?? null;
  return [parsed, ...(Array.isArray(parsed?.items) ? parsed.items : [])];
}

interface Search {
  mentions: boolean;
  found?: Head | null;
  /** False if its document is so large that only its head was read. */
  isWhole?: boolean;
  template?: string;
}

function search(json: Buffer, release: string, { kind, namespace, name }: Ref<string>): Search {
  let mentions = false;
  const hasName = new RegExp(`[:=]\\s*["']?${name.replaceAll('.', '\\.')}(?![\\w.-])`);
  const hasKind = new RegExp(`kind["']?:\\s*["']?${kind}\\b`);
  const isTheObject = (each: Head | null): boolean =>
    each?.kind === kind && each.metadata?.name === name && (each.metadata.namespace || namespace) === namespace;
  let parsed = 0;
  for (const document of documentsIn(json)) {
    if (!hasName.test(document)) continue;
    mentions = true;
    if (!hasKind.test(document)) continue;
    const yaml = document.length > MAX_PARSED_AT_ONCE ? headOf(document) : document;
    parsed += yaml.length;
    if (!yaml || yaml.length > MAX_PARSED_AT_ONCE || parsed > MAX_PARSED_IN_ALL)
      throw tooLarge(release, `fleetmend cannot tell whether it holds the ${kind} ${name}`);
    const found = objectsIn(yaml).find(isTheObject);
    const template = /^\n# Source: (.{1,500})\n/.exec(document)?.[1];
    if (found) return { mentions, found, isWhole: yaml === document, template };
  }
  return { mentions };
}

/** `encoded` is a release as Helm stores it: gzipped JSON, in base64. `release` says where it is, for messages. */
export function readContents(encoded: string, release: string, object: Ref<string>): Contents {
  const json = unpack(encoded, release);
  const { mentions, found, template } = search(json, release, object);
  const chart = found && chartIn(json);
  return {
    namespace: namespaceIn(json),
    mentions,
    holds: Boolean(found),
    ...(found && { type: found.type }),
    ...(Array.isArray(found?.imagePullSecrets) && { pullSecrets: found.imagePullSecrets.map((each) => each?.name) }),
    ...(chart && { chart: { ...chart, template } }),
  };
}

/** The whole of one object of a release, with its values. `isStated` says whether the chart or its values hold a text. */
export function readWhole(
  encoded: string,
  release: string,
  ref: Ref<string>,
): { object: object; isStated(text: string): boolean } | undefined {
  const json = unpack(encoded, release);
  const { found, isWhole } = search(json, release, ref);
  if (!found) return undefined;
  if (!isWhole) throw tooLarge(release, `its ${ref.kind} ${ref.name} is over ${MAX_PARSED_AT_ONCE / 1024} KiB`);
  // Helm stores the chart and its values before the manifests. Go escapes more characters in JSON than JavaScript does.
  const inputs = json.subarray(0, json.indexOf('"manifest":"'));
  const asGoWrites = (text: string): string =>
    JSON.stringify(text)
      .slice(1, -1)
      .replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  const isStated = (text: string): boolean =>
    [asGoWrites(text), Buffer.from(text).toString('base64')].some((form) => inputs.includes(form));
  return { object: found, isStated };
}
