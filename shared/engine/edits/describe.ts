import { diffLines } from 'diff';
import { stringify } from 'yaml';
import { describeRef, pathOf } from '../kube';
import type { Edit } from './edit';

/** An edit in a few words, such as "add 1 rule to Role shop/web". */
export function describeEdit(edit: Edit): string {
  const object = describeRef(edit.object);
  switch (edit.change) {
    case 'add-rules':
      return `add ${edit.rules.length === 1 ? 'a rule' : `${edit.rules.length} rules`} to ${object}`;
    case 'subject':
      return edit.from
        ? `change the subject ${pathOf(edit.from)} to ${pathOf(edit.to)} in ${object}`
        : `add the subject ${pathOf(edit.to)} to ${object}`;
    case 'role':
      return `change the role of ${object} from ${describeRef(edit.from)} to ${describeRef(edit.to)}`;
    case 'account':
      return `change the account ${edit.from} to ${edit.to} in ${object}`;
    case 'secret-name':
      return `change the Secret ${edit.from} to ${edit.to} in ${object}`;
    case 'secret-key':
      return `change the key ${edit.from} of Secret ${edit.secret} to ${edit.to} in ${object}`;
    case 'secret-type':
      return `change the type of ${object} from ${edit.from} to ${edit.to}`;
    case 'add-pull-secret':
      return `add the pull Secret ${edit.name} to ${object}`;
    case 'add-object':
      return `add ${object}`;
  }
}

/** The part of its object that an edit is about, before and after. */
function sidesOf(edit: Edit): [object | undefined, object] {
  switch (edit.change) {
    case 'add-rules':
      return [{ rules: null }, { rules: edit.rules }];
    case 'subject': {
      const naming = ({ name, namespace }: { name: string; namespace?: string }): object => ({
        subjects: [{ kind: 'ServiceAccount', name, namespace }],
      });
      return [edit.from ? naming(edit.from) : { subjects: null }, naming(edit.to)];
    }
    case 'role':
      return [{ roleRef: edit.from }, { roleRef: edit.to }];
    case 'account':
      return [{ serviceAccountName: edit.from }, { serviceAccountName: edit.to }];
    case 'secret-name':
      return [{ name: edit.from }, { name: edit.to }];
    case 'secret-key':
      return [
        { name: edit.secret, key: edit.from },
        { name: edit.secret, key: edit.to },
      ];
    case 'secret-type':
      return [{ type: edit.from }, { type: edit.to }];
    case 'add-pull-secret':
      return [{ imagePullSecrets: null }, { imagePullSecrets: [{ name: edit.name }] }];
    case 'add-object':
      return [undefined, edit.manifest];
  }
}

const asYaml = (side?: object): string =>
  side ? stringify(side, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0, nullStr: '' }) : '';

function diffOfOne(edit: Edit): string {
  const [before, after] = sidesOf(edit);
  const parts = diffLines(asYaml(before), asYaml(after)).map(({ value, added, removed }) =>
    value.replace(/^(?=.)/gm, added ? '+' : removed ? '-' : ' '),
  );
  return `@@ ${describeRef(edit.object)} @@\n${parts.join('')}`;
}

/** Some edits as a diff of their objects. It is for reading, and names no files. */
export const diffOf = (edits: Edit[]): string => edits.map(diffOfOne).join('');
