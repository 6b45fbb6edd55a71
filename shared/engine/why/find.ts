import { FIELD_FORMS } from '../../findings/names';
import { NotFound } from '../../util/errors';
import { some } from '../../util/text';
import { ifReadable } from '../clues/readable';
import type { AnyObject } from '../graph/references';
import { collect, hasStatus, type KubeReader, type Metadata, type Ref, type ServedKind } from '../kube';
import { didYouMean, nearest } from './nearest';

// Finds the object that a person has named.

export function parseObject(text: string, example: string): { kind: string; name: string } {
  const [, kind, name] = /^([A-Za-z][\w.-]{0,300})\/(.+)$/.exec(text) ?? [];
  if (!kind || !name) throw new Error(`Name the object as KIND/NAME, such as ${example}. "${text}" is not that.`);
  if (!FIELD_FORMS.objectName.test(name)) throw new Error(`"${name}" cannot be the name of an object.`);
  return { kind, name };
}

export function checkNamespace(namespace: string): void {
  if (!FIELD_FORMS.namespace.test(namespace)) throw new Error(`"${namespace}" cannot be the name of a namespace.`);
}

export const refTo = ({ kind, metadata: { namespace, name } }: AnyObject): Ref<string> => ({ kind, namespace, name });

export const isSameRef = (a: Partial<Ref<string>>, b: Partial<Ref<string>>): boolean =>
  a.kind === b.kind && a.namespace === b.namespace && a.name === b.name;

export async function readObject(
  kube: KubeReader,
  { kind, apiVersion, resource, isNamespaced }: ServedKind,
  namespace: string | undefined,
  name: string,
): Promise<AnyObject | undefined> {
  const ref = { kind, apiVersion, resource, name, namespace: isNamespaced ? namespace : undefined };
  const live = await kube.get(ref);
  return live && { ...live, kind, apiVersion };
}

const namesIn = (list: Metadata[] = []): string[] => list.flatMap(({ name }) => name ?? []);

export async function requireNamespace(kube: KubeReader, name: string): Promise<void> {
  const isThere = await kube.get({ kind: 'Namespace', name }).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
    return true;
  });
  if (isThere) return;
  const names = namesIn(await ifReadable(collect(kube.listMetadata('Namespace'))));
  throw new NotFound(`There is no namespace ${name}.${didYouMean(nearest(name, names))}`);
}

/** Throws the error for an object that is not there. It names the one that was probably meant. */
export async function throwNotFound(
  kube: KubeReader,
  kinds: ServedKind[],
  namespace: string,
  name: string,
): Promise<never> {
  const { kind = 'object', isNamespaced = true } = kinds[0] ?? {};
  if (isNamespaced) await requireNamespace(kube, namespace);
  const listed = async (within: string | undefined, fieldSelector?: string): Promise<Metadata[]> => {
    const lists = kinds.map((each) => collect(kube.listMetadata(each, { namespace: within, fieldSelector })));
    return (await Promise.all(lists.map(ifReadable))).flatMap((list) => list ?? []);
  };
  const [here, sameNamed] = await Promise.all([
    listed(isNamespaced ? namespace : undefined),
    listed(undefined, `metadata.name=${name}`),
  ]);
  const meant = nearest(name, namesIn(here));
  const elsewhere = sameNamed.flatMap((each) => each.namespace ?? []);
  const hints = [
    didYouMean(meant),
    elsewhere.length > 0 && ` There is one in ${some(elsewhere)}. Choose the namespace with -n.`,
    !meant && elsewhere.length === 0 && here.length > 0 && ` These exist: ${some(namesIn(here))}.`,
  ];
  throw new NotFound(
    `There is no ${kind} ${name}${isNamespaced ? ` in ${namespace}` : ''}.${hints.filter(Boolean).join('')}`,
  );
}

/** The object, of the first of the kinds that has one of this name. */
export async function findObject(
  kube: KubeReader,
  kinds: ServedKind[],
  namespace: string,
  name: string,
): Promise<AnyObject> {
  const reads = await Promise.allSettled(kinds.map((kind) => readObject(kube, kind, namespace, name)));
  for (const read of reads) if (read.status === 'fulfilled' && read.value) return read.value;
  const failed = reads.find((read) => read.status === 'rejected');
  if (failed && hasStatus(failed.reason, 403)) {
    const { kind, isNamespaced } = kinds[reads.indexOf(failed)] ?? {};
    const where = isNamespaced ? ` in ${namespace}. If it is in another namespace, choose that with -n` : '';
    failed.reason.message = `You may not read ${kind} ${name}${where}. ${failed.reason.message}`;
  }
  if (failed) throw failed.reason;
  return throwNotFound(kube, kinds, namespace, name);
}
