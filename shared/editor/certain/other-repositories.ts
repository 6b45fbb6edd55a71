import { Doubt, orDoubt } from './doubt';
import { type Repository, textAt, type Written } from './repository';

// Flux and Argo CD also deploy from other repositories. Such a path says nothing about the files of this one.

/** A mirror may have another host and owner, so only the last step counts. */
const lastStepOf = (address: string): string =>
  address
    .replace(/(?:\.git)?\/*$/, '')
    .replace(/^.*[/:]/, '')
    .toLowerCase();

const objectsIn = (repository: Repository, kind: string): Written[] =>
  repository.once(`every ${kind}`, () =>
    [...repository.texts].flatMap(([path, text]) => {
      const found = text?.includes(`kind: ${kind}`) ? orDoubt(() => repository.objects(path, kind)) : [];
      return found instanceof Doubt ? [] : found;
    }),
  );

/** An address counts as another's only if some deployer uses this repository's name. If none does, it was renamed. */
export function isOtherRepository(repository: Repository, address = ''): boolean {
  const name = lastStepOf(repository.name);
  const isOwn = (each: string | undefined): boolean => each !== undefined && lastStepOf(each) === name;
  if (!name || !address || address.includes('{') || isOwn(address)) return false;
  return repository.once(
    'is named by a deployer',
    () =>
      objectsIn(repository, 'GitRepository').some(({ value }) => isOwn(textAt(value, 'spec', 'url'))) ||
      objectsIn(repository, 'Application').some(({ value }) => isOwn(textAt(value, 'spec', 'source', 'repoURL'))),
  );
}

export function hasOtherSource(repository: Repository, { value }: Written): boolean {
  const name = textAt(value, 'spec', 'sourceRef', 'name');
  const sources = objectsIn(repository, 'GitRepository').filter((each) => each.value.metadata.name === name);
  return (
    sources.length > 0 && sources.every((each) => isOtherRepository(repository, textAt(each.value, 'spec', 'url')))
  );
}
