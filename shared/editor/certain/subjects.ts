import type { EditOf } from '../../engine/edits/edit';
import { canonical, distinct } from '../../util/text';
import {
  type Account,
  type Built,
  builtBy,
  builtSubject,
  contentsOf,
  isBuiltAs,
  namespaceOf,
  subjectsOf,
} from './built';
import { Doubt } from './doubt';
import { homeOf, targetBeside, twinsOf } from './others';
import type { Written } from './repository';
import type { Search } from './site';

/**
 * A subject's correction, in the words that the file must have. An overlay may move the account, so the namespace is
 * one that kustomize turns into the right one in every overlay. Nothing if the file has the subject already.
 */
export function writtenSubjectEdit(
  search: Search,
  edit: EditOf<'subject'>,
  binding: Built,
  holder: Written,
): EditOf<'subject'> | undefined {
  const { layout } = search;
  const { repository } = layout;
  const becomes = (written: Account, wanted: Account, where = binding): boolean => {
    const own = namespaceOf(where) ?? edit.object.namespace;
    const { name, namespace = own } = builtSubject(repository, where, written);
    return name === wanted.name && namespace === (wanted.namespace ?? own);
  };
  const subjects = subjectsOf(holder).filter(({ kind }) => kind === 'ServiceAccount');
  if (subjects.some((each) => becomes(each, edit.to))) return undefined;
  const from = subjects.find((each) => edit.from && becomes(each, edit.from));
  if (edit.from && !from) throw new Doubt('differs', [holder.path]);

  const accountsOf = ({ unit }: Built): Built[] => builtBy(repository, unit, 'ServiceAccount');
  const account = accountsOf(binding).find((each) => isBuiltAs(each, edit.to))?.value.metadata;
  const choices = distinct([account?.namespace ?? [], edit.to.namespace, account ? 'default' : []].flat())
    .map((namespace) => ({ name: account?.name ?? edit.to.name, namespace }))
    .filter((each) => becomes(each, edit.to));
  if (choices.length === 0) throw new Doubt('renamed', [holder.path]);

  function isWrongIn(counterpart: Built, choice: Account): boolean {
    const wanted = targetBeside(search, binding, counterpart);
    const old = from && builtSubject(repository, counterpart, from);
    const units = counterpart.unit === binding.unit ? [counterpart.unit] : layout.unitsAround(counterpart.unit);
    const accounts = units.flatMap((unit) => contentsOf(repository, unit, 'ServiceAccount').built);
    const isOldInUse =
      old && !becomes(choice, old, counterpart) && accounts.some((each) => each.namespace && isBuiltAs(each, old));
    return Boolean(isOldInUse) || !becomes(choice, wanted, counterpart);
  }
  const wrongIn = (choice: Account): Built[] =>
    layout.once(canonical(['subject', holder, from, choice, search.target, homeOf(binding)]), () =>
      twinsOf(search, binding, holder.path).filter((counterpart) => isWrongIn(counterpart, choice)),
    );
  const to = choices.find((choice) => wrongIn(choice).length === 0);
  if (!to)
    throw new Doubt(
      'breaks-others',
      choices.flatMap(wrongIn).map(({ unit }) => unit.path),
    );
  return { ...edit, from: from && { name: from.name, namespace: from.namespace }, to };
}
