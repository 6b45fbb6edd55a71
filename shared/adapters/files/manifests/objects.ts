import type * as z from 'zod';
import { type AnyObject, isFields, podSpecsIn } from '../../../engine/graph/references';
import { API_VERSIONS } from '../../../engine/kube';
import type { Location, Manifested } from '../../../engine/scan/outline';
import type { Path } from '../../../graph/secret-uses';
import { compact } from '../../../util/compact';
import type { Document, LongList } from './documents';
import { headShape, podSpecShape, SHAPES } from './shapes';

const KUBERNETES_GROUP = /^(?:v1$|(?:apps|batch|extensions|[\w.]+\.k8s\.io|authorization\.openshift\.io)\/)/;
const CLUSTER_SCOPED =
  /^(?:Cluster[A-Z]\w+|Namespace|Node|PersistentVolume|CustomResourceDefinition|APIService|\w+Class|\w+WebhookConfiguration)$/;
const READ_KINDS = new Map([...Object.keys(API_VERSIONS), 'CronJob'].map((kind) => [kind.toLowerCase(), kind]));
const NAMESPACED_CLASSES = ['SecretProviderClass'];

/** A chart leaves a key with nothing under it, which Kubernetes takes for no key. In a Secret it is an empty value. */
function dropNulls(value: unknown, isSecret: boolean): void {
  if (!isFields(value)) return;
  if (Array.isArray(value) && value.includes(null)) value.splice(0, Infinity, ...value.filter((item) => item !== null));
  for (const key of Object.keys(value)) {
    if (value[key] === null) value[key] = undefined;
    else if (!(isSecret && /^(?:data|stringData)$/.test(key))) dropNulls(value[key], false);
  }
}

const isList = (kind: unknown, spec: unknown): boolean =>
  typeof kind === 'string' && kind.endsWith('List') && !isFields(spec);

export const KUBERNETES_LIST: LongList = {
  key: 'items',
  isOne: (value) => isFields(value) && isList(value.kind, value.spec),
};

/** This is apart from `objectsIn`, so that what it returns keeps no parsed document in memory. */
const locator =
  (file: string, lines: Document['lines'], within: Path): Manifested['locate'] =>
  (path) => ({ file, line: lines.lineOf([...within, ...path]) });

const below =
  (origin: Manifested['locate'], within: Path): Manifested['locate'] =>
  (path) =>
    origin([...within, ...path]);

const describeLocation = ({ file, line }: Location): string => `${file}:${line}`;

/**
 * The objects in one document, which may be a List. `namespace` is for those that state none.
 * If a tool rendered the document, `origin` says where each of its fields was written.
 */
export function objectsIn(
  document: Document,
  file: string,
  namespace: string | undefined,
  origin?: Manifested['locate'],
): Manifested[] {
  const isFromChart = /^# Source: (?!\S+\/crds\/)\S+\/templates\//m.test(document.text.slice(0, 500));

  function read(value: unknown, within: Path, listed?: Pick<AnyObject, 'apiVersion' | 'kind'>): Manifested[] {
    if (Array.isArray(value)) return value.flatMap((item, at) => read(item, [...within, at], listed));
    if (!isFields(value)) return [];
    const { apiVersion = listed?.apiVersion, kind = listed?.kind, items } = value;
    if (typeof apiVersion !== 'string' || typeof kind !== 'string' || !kind) return [];
    if (isList(kind, value.spec))
      return read(items, [...within, 'items'], { apiVersion, kind: kind.slice(0, -'List'.length) });

    const locate = origin ? below(origin, within) : locator(file, document.lines, compact(within));
    const placeOf = (path: Path): string => describeLocation(locate(path));
    function checked<T>(shape: z.ZodType<T>, part: unknown, at: Path = []): T {
      const { data, error } = shape.safeParse(part);
      const [issue] = error?.issues ?? [];
      if (!issue) return data as T;
      const path = [...at, ...issue.path.map(String)];
      throw new Error(`${placeOf(path)}: ${path.join('.')} of this ${kind} ${issue.message}.`);
    }
    dropNulls(value, kind === 'Secret');
    const isBuiltIn = KUBERNETES_GROUP.test(apiVersion);
    const meant = isBuiltIn && READ_KINDS.get(kind.normalize('NFKC').toLowerCase().replace(/\W/g, ''));
    if (meant && meant !== kind) throw new Error(`${placeOf(['kind'])}: the kind must be written ${meant}.`);
    const head = checked(headShape, { ...value, apiVersion, kind });
    const shape = Object.hasOwn(SHAPES, kind) ? SHAPES[kind] : undefined;
    // Crossplane, for one, has a Role and a Secret of its own.
    const body = !shape
      ? head
      : isBuiltIn
        ? checked(shape, head)
        : { ...head, kind: `${kind}.${apiVersion.split('/')[0]}` };
    for (const { spec, path } of kind === 'CustomResourceDefinition' ? [] : podSpecsIn(head.spec)) {
      // In a custom kind, something else may have a list of containers.
      const parsed = isBuiltIn ? checked(podSpecShape, spec, path) : podSpecShape.safeParse(spec).data;
      Object.assign(spec, parsed ?? { containers: undefined });
    }
    const { name = head.metadata.generateName ?? '', namespace: stated } = head.metadata;
    const isClusterScoped = CLUSTER_SCOPED.test(kind) && !NAMESPACED_CLASSES.includes(kind);
    const metadata = {
      ...head.metadata,
      name,
      namespace: isClusterScoped ? undefined : stated || namespace || 'default',
    };
    const object = compact({ ...body, metadata } as AnyObject);
    return [{ object, isPlaced: isClusterScoped || Boolean(stated || namespace), isFromChart, locate }];
  }
  return read(document.value, []);
}
