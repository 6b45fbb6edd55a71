import { FIELD_FORMS } from '../../findings/names';
import type { Metadata } from '../kube';

// Helpers that make advice safe to follow.

/** For a part of a command that only the user knows. The shell refuses to run the command until the variable is set. */
export const blank = (variable: string): string => `"\${${variable}:?}"`;

/** A name for a command. A manifest or a pod's spec can hold any text as a name, and a shell would run some of it. */
export const nameOrBlank = (name: string | undefined, variable: string): string =>
  name && FIELD_FORMS.name.test(name) ? name : blank(variable);

export const SAVE_BARE_PODS =
  'First save the manifest of any pod that has no controller, because nothing makes it again.';

export const howToReplace = ({ ownerReferences = [] }: Metadata): string =>
  ownerReferences.some(({ controller }) => controller)
    ? 'Delete the pod, and its controller makes another.'
    : 'The pod has no controller, so save its manifest, delete the pod, and create it again.';
