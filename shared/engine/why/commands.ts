import { FIELD_FORMS } from '../../findings/names';
import { blank, nameOrBlank } from '../clues/advice';
import { type Manifest, type Ref, refOf } from '../kube';
import type { Step } from '../steps/plan';

// Commands with which a person does what a plan would. None of them prints a value.

const argumentsFor = ({ name, namespace }: Ref<string>): string =>
  `${nameOrBlank(name, 'NAME')} -n ${nameOrBlank(namespace, 'NAMESPACE')}`;

/** The shell drops the newlines at the end of what a command prints. The value never becomes an argument of a program. */
function stripping(secret: string, key: string): string {
  const read = `V=$(kubectl get secret ${secret} -o go-template='{{index .data "${key}" | base64decode}}')`;
  const encoded = `$(printf %s "\${V%$(printf '\\r')}" | base64 | tr -d '\\n')`;
  return `${read} && printf '{"data":{"${key}":"%s"}}' "${encoded}" | kubectl patch secret ${secret} --patch-file /dev/stdin`;
}

/** A sentence that ends in a command, for the steps that have one. */
export function commandFor(step: Step): string | undefined {
  if (step.op === 'refillToken')
    return `To have a new token signed, run: kubectl patch secret ${argumentsFor(step.ref)} --type=json -p '[{"op":"remove","path":"/data/token"}]'`;
  if (step.op !== 'mendValue') return undefined;
  if (!step.changes.every(({ key, mend }) => mend === 'strip-newline' && FIELD_FORMS.key.test(key))) return undefined;
  const secret = argumentsFor(step.ref);
  const backup = `kubectl get secret ${secret} -o yaml > ${nameOrBlank(step.ref.name, 'NAME')}.backup.yaml`;
  const commands = [backup, ...step.changes.map(({ key }) => stripping(secret, key))];
  return `To do both, with the backup in this folder, run: (set -C; umask 077; ${commands.join(' && ')})`;
}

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
