/** Regular-expression sources for Kubernetes names. Every quantifier is bounded. */
export const LABEL = '[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?';
export const SUBDOMAIN = '[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?';

const whole = (source: string): RegExp => new RegExp(`^${source}$`);

/** What each field of a fact may hold. Nothing here can carry markup, a path step or a control character. */
export const FIELD_FORMS = {
  cluster: /^[A-Za-z0-9][\w.-]{0,99}$/,
  namespace: whole(LABEL),
  name: whole(SUBDOMAIN),
  objectName: /^[A-Za-z0-9][\w.:@-]{0,252}$/,
  serviceAccount: whole(`${LABEL}/${SUBDOMAIN}`),
  verb: /^[a-z*][a-z:-]{0,62}$/,
  apiGroup: /^[a-z0-9.*-]{0,253}$/,
  resource: /^[a-z*][a-z0-9-]{0,62}$/,
  subresource: /^[a-z*][a-z0-9./:-]{0,252}$/,
  nonResourceURL: /^\/[\w./*-]{0,252}$/,
  ruleWord: /^[\w.:@/*-]{0,253}$/,
  key: /^[\w.-]{1,253}$/,
  file: /^(?:\/[\w.-]{1,100}){2,10}$/,
  secretType: /^[A-Za-z0-9][\w./-]{0,252}$/,
  apiVersion: /^(?:[a-z0-9][a-z0-9.-]{0,252}\/)?v[a-z0-9]{1,30}$/,
  kind: /^[A-Za-z][A-Za-z0-9]{0,62}$/,
  registry: /^[a-z0-9][a-z0-9.-]{0,252}(?::\d{1,5})?$/,
  uid: /^[0-9a-f-]{1,36}$/,
} as const;

export const TOKEN_TYPE = 'kubernetes.io/service-account-token';
export const TOKEN_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';
export const TLS_TYPE = 'kubernetes.io/tls';
export const PULL_TYPE = 'kubernetes.io/dockerconfigjson';
export const LEGACY_PULL_TYPE = 'kubernetes.io/dockercfg';
export const ACCOUNT_ANNOTATION = 'kubernetes.io/service-account.name';
export const DESCRIPTION_ANNOTATION = 'kubernetes.io/description';
export const INVALIDATED_LABEL = 'kubernetes.io/legacy-token-invalid-since';
export const LAST_USED_LABEL = 'kubernetes.io/legacy-token-last-used';
/** On a pod or namespace. "true" has its logs followed, and "false" means that they are never read. */
export const LOGS_LABEL = 'fleetmend.io/logs';
export const WANTS_TOKEN_ANNOTATION = 'fleetmend.io/token';

export const isPullType = (type: string | undefined): boolean => type === PULL_TYPE || type === LEGACY_PULL_TYPE;

/** The API server notes the day of each use of a token, even when it refuses it. */
export function isUsedThoughInvalidated(labels: Record<string, string> = {}): boolean {
  const [invalidSince, lastUsed] = [labels[INVALIDATED_LABEL], labels[LAST_USED_LABEL]];
  return invalidSince !== undefined && lastUsed !== undefined && lastUsed >= invalidSince;
}

/** The host that an image is pulled from. */
export function registryOf(image: string): string {
  const [first = '', ...rest] = image.toLowerCase().split('/');
  return rest.length > 0 && /[.:]|^localhost$/.test(first) ? first : 'docker.io';
}

/** `system:serviceaccount:ns:name` as `ns/name`; nothing for any other user. */
export function accountOfUser(user: string): string | undefined {
  const account = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user)?.slice(1).join('/');
  return account && FIELD_FORMS.serviceAccount.test(account) ? account : undefined;
}

/** The groups that Kubernetes puts every account of a namespace in. */
export const groupsOfAccountsIn = (namespace: string | undefined): string[] => [
  'system:serviceaccounts',
  `system:serviceaccounts:${namespace}`,
  'system:authenticated',
];

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Never written to, whatever policy or an agent's limits say. */
export const PROTECTED_NAMESPACES = ['kube-*', 'fleetmend', 'fleetmend-system'];
