import { FIELD_FORMS } from '../findings/names';
import type { Fact } from '../findings/schema';
import { failureOf, PRODUCERS, type Producer } from './producers';

/** A producer that fails is reported as a fault of the Secret that it makes, so that the two are one incident. */
export function factOfProducer(apiVersion: string, producer: string, object: Producer): Fact | undefined {
  const kind = PRODUCERS[producer];
  if (!kind?.apiVersions.includes(apiVersion) || !failureOf(object)) return undefined;
  const { namespace } = object.metadata;
  const [name, supplier] = [kind.secretOf(object), kind.supplierOf?.(object)];
  if (name) return FIELD_FORMS.name.test(name) ? { kind: 'producer-failed', producer, name, namespace } : undefined;
  // It makes no Secret, but its store may be down, and that is a fault of its own.
  if (!supplier?.name || !FIELD_FORMS.name.test(supplier.name) || !FIELD_FORMS.kind.test(supplier.kind))
    return undefined;
  const place = supplier.kind.startsWith('Cluster') ? undefined : namespace;
  return { kind: 'supplier-failed', supplier: supplier.kind, name: supplier.name, namespace: place };
}
