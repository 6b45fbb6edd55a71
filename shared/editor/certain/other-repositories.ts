import { Doubt, orDoubt } from './doubt';
import { type Repository, textAt, type Written } from './repository';

// Flux and Argo CD also deploy from other repositories. Such a path says nothing about the files of this one.

/** Which repository a deployer reads. One that is unknown may be this one, so an edit may reach it but cannot rely on it. */
export type Origin = 'this' | 'other' | 'unknown';

/** The source that "flux bootstrap" and the Flux operator make for the repository, and its namespace. */
const BOOTSTRAP = 'flux-system';

const objectsIn = (repository: Repository, kind: string): Written[] =>
  repository.once(`every ${kind}`, () =>
    [...repository.texts].flatMap(([path, text]) => {
      const found = text?.includes(kind) ? orDoubt(() => repository.objects(path, kind)) : [];
      return found instanceof Doubt ? [] : found;
    }),
  );

/** The host is not compared, because a cluster often reaches the forge by another name. */
function isOwnAddress({ name }: Repository, address = ''): boolean {
  const steps = address.replace(/(?:\.git)?\/*$/, '').replaceAll(':', '/');
  return steps.toLowerCase().endsWith(`/${name.toLowerCase()}`);
}

/** If no deployer uses this repository's name, it may have been renamed, and any address may be its old one. */
const isNamedByDeployer = (repository: Repository): boolean =>
  repository.once('is named by a deployer', () =>
    [
      ...objectsIn(repository, 'GitRepository').map(({ value }) => textAt(value, 'spec', 'url')),
      ...objectsIn(repository, 'Application').map(({ value }) => textAt(value, 'spec', 'source', 'repoURL')),
    ].some((address) => isOwnAddress(repository, address)),
  );

export function originOfAddress(repository: Repository, address: string | undefined): Origin {
  if (isOwnAddress(repository, address)) return 'this';
  return address && !address.includes('{') && isNamedByDeployer(repository) ? 'other' : 'unknown';
}

/** `sourceRef` is the part of a Flux object that names its source. */
export function originOfSource(repository: Repository, { value }: Written, sourceRef: unknown): Origin {
  // An OCI artifact, a bucket or a Helm repository may be built from anywhere.
  if (textAt(sourceRef, 'kind') !== 'GitRepository') return 'unknown';
  const name = textAt(sourceRef, 'name');
  const namespace = textAt(sourceRef, 'namespace') ?? value.metadata.namespace;
  return repository.once(`origin of ${namespace}/${name}`, () => {
    const origins = objectsIn(repository, 'GitRepository')
      .filter(({ value: { metadata } }) => metadata.name === name)
      .filter(({ value: { metadata } }) => !namespace || (metadata.namespace ?? namespace) === namespace)
      .map((source) => originOfAddress(repository, textAt(source.value, 'spec', 'url')));
    const [first] = origins;
    if (!first) return name === BOOTSTRAP && (namespace ?? BOOTSTRAP) === BOOTSTRAP ? 'this' : 'unknown';
    return origins.every((each) => each === first) ? first : 'unknown';
  });
}
