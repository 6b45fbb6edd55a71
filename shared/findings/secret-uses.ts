import type { V1Container, V1PodSpec, V1SecretProjection, V1Volume } from '@kubernetes/client-node';

/** The keys and indexes that lead to a value in an object. */
export type Path = (string | number)[];

/** One place where a pod reads a Secret. */
interface SecretUse {
  name: string;
  /** Absent if it reads them all. */
  keys?: string[];
  volume?: string;
  optional?: boolean;
  /** In the pod's spec: to the name, and to each key. */
  path: Path;
  keyPaths?: Path[];
}

function mountedBy({ name: volume, secret, projected }: V1Volume, at: number): Partial<SecretUse>[] {
  const use = (source: V1SecretProjection | undefined, field: string, ...path: Path): Partial<SecretUse> => ({
    ...{ name: source?.name, optional: source?.optional, volume, path: ['volumes', at, ...path, field] },
    keys: source?.items?.map(({ key }) => key),
    keyPaths: source?.items?.map((_, item) => ['volumes', at, ...path, 'items', item, 'key']),
  });
  if (secret) return [use({ ...secret, name: secret.secretName }, 'secretName', 'secret')];
  return (projected?.sources ?? []).map((each, source) =>
    use(each.secret, 'name', 'projected', 'sources', source, 'secret'),
  );
}

const readBy = ({ env = [], envFrom = [] }: V1Container, path: Path): Partial<SecretUse>[] => [
  ...env.flatMap(({ valueFrom: { secretKeyRef: ref } = {} }, at) => {
    if (!ref) return [];
    const within = [...path, 'env', at, 'valueFrom', 'secretKeyRef'];
    return {
      name: ref.name,
      optional: ref.optional,
      keys: [ref.key],
      path: [...within, 'name'],
      keyPaths: [[...within, 'key']],
    };
  }),
  ...envFrom.map(({ secretRef }, at) => ({ ...secretRef, path: [...path, 'envFrom', at, 'secretRef', 'name'] })),
];

/** From its variables, volumes and projected volumes. Pull Secrets are the kubelet's, and are left out. */
export function secretUsesOf(spec: V1PodSpec | undefined): SecretUse[] {
  const read = (['initContainers', 'containers'] as const).flatMap((list) =>
    (spec?.[list] ?? []).flatMap((container, at) => readBy(container, [list, at])),
  );
  return [...(spec?.volumes ?? []).flatMap(mountedBy), ...read].filter((use): use is SecretUse => Boolean(use.name));
}
