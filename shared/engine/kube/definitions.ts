import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import type { KindRef } from './index';

export const DEFINITION = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };

/** The kind that a CustomResourceDefinition defines, in a version that the cluster serves. */
export function servedKindOf(definition: object | undefined): Exclude<KindRef, string> | undefined {
  const { spec } = (definition ?? {}) as Partial<V1CustomResourceDefinition>;
  const version = spec?.versions.find(({ served }) => served);
  return spec && version && { apiVersion: `${spec.group}/${version.name}`, kind: spec.names.kind };
}
