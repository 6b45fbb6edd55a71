import type { V1PodSpec } from '@kubernetes/client-node';
import { FIELD_FORMS } from '../../findings/names';
import { follow, type Reference } from '../../graph/follow';
import { isFields, type Path, type Place, pathTo, placesAt } from '../../graph/paths';
import { CREDENTIAL_KINDS } from '../../graph/row';
import { POD_FIELDS } from '../../graph/rows/pod';
import { isBuiltInGroup, rowOf, type Table } from '../../graph/table';
import type { Live, Metadata } from '../kube';

export { isFields, type Reference };

/** From a manifest or a cluster, of any kind. */
export interface AnyObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata & { name: string };
  [field: string]: unknown;
}

/** For reading an object as the kind that it says it is. */
export const as = <K extends string>(_: K, object: AnyObject): Live<K> => object as unknown as Live<K>;

const POD_DEPTH = 8;

function podsByShape(place: Place, depth = 1): Place[] {
  const { value } = place;
  if (!isFields(value) || depth > POD_DEPTH) return [];
  if (Array.isArray(value.containers)) return [place];
  return Object.entries(value).flatMap(([key, part]) =>
    isFields(part)
      ? podsByShape({ value: part, parent: place, step: Array.isArray(value) ? Number(key) : key }, depth + 1)
      : [],
  );
}

const podsInSpec = (spec: unknown): Place[] => podsByShape({ value: spec, parent: { value: { spec } }, step: 'spec' });

/** The pod specs in an object's spec. They are found by their shape, so that a custom workload counts like any other. */
export const podSpecsIn = (spec: unknown): { spec: V1PodSpec; path: Path }[] =>
  podsInSpec(spec).map((place) => ({ spec: place.value as V1PodSpec, path: pathTo(place) }));

/** A custom kind may hold a template, an address or any other text where a name could be. */
const isValid = ({ to: { kind, namespace, name }, keys = [] }: Reference<string>): boolean =>
  (kind.endsWith('Role') ? FIELD_FORMS.objectName : FIELD_FORMS.name).test(name) &&
  (namespace === undefined || FIELD_FORMS.namespace.test(namespace)) &&
  keys.every((key) => FIELD_FORMS.key.test(key));

/** The pod specs in an object. A kind with no row is searched for them. */
export function podsOf(object: AnyObject, table?: Table): Place[] {
  const row = rowOf(object, table);
  return !row || row.pods === 'by-shape' ? podsInSpec(object.spec) : placesAt({ value: object }, row.pods);
}

/** Every reference that an object makes, to an object of any kind. */
export function allReferencesOf(object: AnyObject, table?: Table): Reference<string>[] {
  const row = rowOf(object, table);
  const [top, { namespace = '' }] = [{ value: object }, object.metadata];
  const own = follow(row?.references ?? [], top, namespace || undefined);
  return [
    ...podsOf(object, table).flatMap((pod) => follow(POD_FIELDS, pod, namespace || undefined)),
    ...(row && isBuiltInGroup(row.group) ? own : own.filter(isValid)),
  ];
}

export const isToCredential = <R extends Reference<string>>(reference: R): reference is R & Reference =>
  CREDENTIAL_KINDS.some((kind) => kind === reference.to.kind);

/** An object's references to Secrets, accounts and roles. Those that have `readers` get a namespace from `placer`. */
export const referencesOf = (object: AnyObject, table?: Table): Reference[] =>
  allReferencesOf(object, table).filter(isToCredential);
