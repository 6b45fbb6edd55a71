const DISABLED = /^\s+kustomize\.toolkit\.fluxcd\.io\/substitute: disabled$/m;
const VARIABLE = /\$(\$)|\$\{(\w+)(?::?[=-]([^{}]*))?\}/g;

/**
 * Fills in variables as Flux does after a build, with or without a default. If some variables could not be read,
 * one that has no value is left as it is. The checks draw no conclusion from a name that holds one.
 */
export const substituting =
  (variables: Map<string, string>, areAllKnown: boolean) =>
  (text: string): string =>
    DISABLED.test(text)
      ? text
      : text.replace(
          VARIABLE,
          (whole, dollar: string | undefined, name: string, fallback: string | undefined) =>
            dollar ??
            (variables.get(name)?.replaceAll('\n', '') || fallback) ??
            (areAllKnown || variables.has(name) ? '' : whole),
        );
