/** Each ends the sentence "The file is never edited, because". */
export const PROTECTIONS = {
  encrypted: 'it is encrypted',
  generated: 'a program generates it',
  vendored: "it is a copy of someone else's file",
  packed: 'it is in a packed chart',
};

export type Protection = keyof typeof PROTECTIONS;

const ENCRYPTED =
  /^\s*"?sops"?:\s*(?:\{|$)|ENC\[AES256_GCM,|\$ANSIBLE_VAULT;|^.?GITCRYPT|^-----BEGIN (?:PGP MESSAGE|AGE ENCRYPTED)/m;
const SAYS_GENERATED =
  /\bdo not (?:edit|modify)\b|\bdon't edit\b|@generated\b|\b(?:code|file|manifests?) (?:is |was |were |are |has been )?(?:auto-?|automatically )?generated\b|^\W*(?:auto-?|automatically )?generated (?:by|from|with|file)\b/im;
const HELM_OUTPUT = /^# Source: \S+\/(?:templates|crds)\//m;
/** A chart's own `charts` folder holds its dependencies. One at the top of a repository holds the user's charts. */
const VENDORED =
  /(?:^|\/)(?:vendor|vendored|third[-_]?party|node_modules)\/|(?:^|\/)charts\/[^/]+-v?\d+\.\d+\.\d+[^/]*\//;

/** The comments before a file's first line of YAML. One further down is about a field, and not about the file. */
const headOf = (text: string): string =>
  /^(?:\s+|#.*|---|\{\{-?\s*\/\*[\s\S]*?\*\/\s*-?\}\})*/.exec(text.slice(0, 4000))?.[0] ?? '';

/** controller-gen writes no comment in the role that it makes from markers in Go code. */
const isFromControllerGen = (path: string, text: string): boolean =>
  (/(?:^|\/)config\/rbac\/role\.yaml$/.test(path) && /^ {2}name: \S*-role\s*$/m.test(text)) ||
  text.includes('controller-gen.kubebuilder.io/version');

/** Why a file must be left as it is, if it must. `path` is from the top of the repository. */
export function whyNeverEdited(path: string, text: string): Protection | undefined {
  if (/\.(?:tgz|tar|gz|zip)(?:\/|$)/.test(path)) return 'packed';
  if (ENCRYPTED.test(text) || /\.(?:sops|enc)\.(?:ya?ml|json)$/.test(path)) return 'encrypted';
  const isNamedSo = /(?:^|\/)(?:gotk-(?:components|sync)\.yaml|zz_generated[^/]*|[^/]*\.(?:gen|generated)\.\w+)$/.test(
    path,
  );
  if (isNamedSo || SAYS_GENERATED.test(headOf(text)) || HELM_OUTPUT.test(text) || isFromControllerGen(path, text))
    return 'generated';
  return VENDORED.test(path) ? 'vendored' : undefined;
}
