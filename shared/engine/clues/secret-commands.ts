import { FIELD_FORMS } from '../../findings/names';
import { type Manifest, type Ref, refOf } from '../kube';
import { blank, nameOrBlank } from './advice';

// Sentences that end in a command, with which a person changes a Secret by hand. None of the commands prints a value.

const argumentsFor = ({ name, namespace }: Ref<string>): string =>
  `${nameOrBlank(name, 'NAME')} -n ${nameOrBlank(namespace, 'NAMESPACE')}`;

/** The shell drops the newlines at the end of what a command prints. The value never becomes an argument of a program. */
function stripping(secret: string, key: string): string {
  const read = `V=$(kubectl get secret ${secret} -o go-template='{{index .data "${key}" | base64decode}}')`;
  const encoded = `$(printf %s "\${V%$(printf '\\r')}" | base64 | tr -d '\\n')`;
  return `${read} && printf '{"data":{"${key}":"%s"}}' "${encoded}" | kubectl patch secret ${secret} --patch-file /dev/stdin`;
}

export function commandToStrip(ref: Ref, keys: string[]): string | undefined {
  if (!keys.every((key) => FIELD_FORMS.key.test(key))) return undefined;
  const secret = argumentsFor(ref);
  const backup = `kubectl get secret ${secret} -o yaml > ${nameOrBlank(ref.name, 'NAME')}.backup.yaml`;
  const commands = [backup, ...keys.map((key) => stripping(secret, key))];
  return `To do both, with the backup in this folder, run: (set -C; umask 077; ${commands.join(' && ')})`;
}

export const commandToRefill = (ref: Ref): string =>
  `To have a new token signed, run: kubectl patch secret ${argumentsFor(ref)} --type=json -p '[{"op":"remove","path":"/data/token"}]'`;

/** For a Secret that does not exist, if the keys that are wanted of it are known. */
export function commandToCreate(manifest: Manifest): string | undefined {
  const keys = Object.keys((manifest as { stringData?: object }).stringData ?? {});
  if (manifest.type || keys.length === 0 || !keys.every((key) => FIELD_FORMS.key.test(key))) return undefined;
  // A plain name such as USER or HOME is set already, and the command would run with that value.
  const variables = keys.map((key) => `NEW_${key.toUpperCase().replace(/\W/g, '_')}`);
  if (new Set(variables).size < keys.length) return undefined;
  const values = keys.map((key, at) => `--from-literal=${key}=${blank(variables[at] ?? '')}`);
  return `To create it by hand, set ${variables.join(', ')} and run: kubectl create secret generic ${argumentsFor(refOf(manifest))} ${values.join(' ')}`;
}
