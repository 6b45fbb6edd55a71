import { isMap, isScalar, isSeq, parseDocument, type Scalar, type YAMLSeq } from 'yaml';
import { lineEnd, lineStart } from '../../editor/template';
import { describeRef, type Manifest, type Ref, refOf } from '../../engine/kube';
import { canonical, plain } from '../../util/text';
import { naming, type Words } from '../../util/words';

// A person's file is changed by one line of text, so that its comments and layout stay as they are.

interface Kustomization {
  resources?: unknown[] | null;
  namespace?: unknown;
  namePrefix?: unknown;
  nameSuffix?: unknown;
}

/** Nothing unless it is one valid document. */
function read(text: string): Kustomization | undefined {
  try {
    const document = parseDocument(text);
    return document.errors.length === 0 && (isMap(document.contents) || !document.contents)
      ? (document.toJS() ?? {})
      : undefined;
  } catch {
    return undefined;
  }
}

const listIn = (text: string): unknown => parseDocument(text).get('resources', true);
const isEntry = (item: unknown, name: string): boolean => item === name || item === `./${name}`;
const spliced = (text: string, from: number, to: number, insert = ''): string =>
  text.slice(0, from) + insert + text.slice(to);

function inserted(text: string, name: string): string {
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const lineAfter = (at: number, line: string): string =>
    spliced(text, at, at, `${at === 0 || text[at - 1] === '\n' ? '' : newline}${line}${newline}`);
  const list = listIn(text);
  const [from = 0, to = 0] = (isScalar(list) && list.range) || [];
  if (to > from) return spliced(text, from, to, `[${name}]`);
  if (isScalar(list)) return lineAfter(lineEnd(text, (list.range?.[0] ?? 1) - 1), `  - ${name}`);
  if (!isSeq(list)) return lineAfter(text.length, `resources:${newline}  - ${name}`);
  const [start = 0] = list.range ?? [];
  const end = (list.items.at(-1) as Scalar | undefined)?.range?.[1];
  if (list.flow) return end ? spliced(text, end, end, `, ${name}`) : spliced(text, start + 1, start + 1, name);
  return lineAfter(lineEnd(text, (end ?? start) - 1), `${text.slice(lineStart(text, start), start)}- ${name}`);
}

function removed(text: string, name: string): string {
  const { items, flow } = listIn(text) as YAMLSeq<Scalar>;
  const at = items.findIndex(({ value }) => isEntry(value, name));
  const [from = 0, to = 0] = items[at]?.range ?? [];
  if (!flow) return spliced(text, lineStart(text, from), lineEnd(text, to - 1));
  return spliced(text, items[at - 1]?.range?.[1] ?? from, at > 0 ? to : (items[1]?.range?.[0] ?? to));
}

/** The text with a file listed, or not listed, among its resources. Nothing unless that is all that the edit changes. */
export function withResource(text: string, name: string, isListed: boolean): string | undefined {
  const before = read(text);
  const resources = before?.resources ?? [];
  if (!before || !Array.isArray(resources)) return undefined;
  if (resources.some((item) => isEntry(item, name)) === isListed) return text;
  const edited = isListed ? inserted(text, name) : isSeq(listIn(text)) ? removed(text, name) : text;
  const after = read(edited);
  const wanted = isListed ? [...resources, name] : resources.filter((item) => !isEntry(item, name));
  const isRight =
    after && canonical({ ...after, resources: after.resources ?? [] }) === canonical({ ...before, resources: wanted });
  return isRight ? edited : undefined;
}

/** The YAML files that it lists in its own folder. */
export const filesListedIn = (text: string): string[] =>
  (read(text)?.resources ?? []).filter(
    (item): item is string => typeof item === 'string' && /^(?:\.\/)?[^/]+\.ya?ml$/.test(item),
  );

/** How the kustomization would make something else of these objects, if it would. */
export function howItAlters(path: string, text: string, manifests: Manifest[]): Words | undefined {
  const { namespace, namePrefix, nameSuffix } = read(text) ?? {};
  const its = plain(String(namespace));
  const moved = manifests.find(({ metadata }) => namespace && (metadata.namespace ?? namespace) !== namespace);
  if (moved)
    return naming(
      [its, moved.metadata.namespace],
      `${path} would move ${describeRef(refOf(moved))} to the namespace ${its}.`,
    );
  // kustomize gives its namespace to every subject that is named "default".
  const rebound = manifests.find(({ subjects = [] }) =>
    (subjects as Ref[]).some((each) => namespace && each.name === 'default' && each.namespace !== namespace),
  );
  if (rebound) return naming([its], `${path} would give these rights to the account ${its}/default.`);
  const renamed = manifests.find(({ kind }) => (namePrefix || nameSuffix) && !kind.includes('Role'));
  return renamed ? `${path} would rename ${describeRef(refOf(renamed))}.` : undefined;
}
