import { FIELD_FORMS } from '../../findings/names';
import { nameOrBlank } from '../clues/advice';
import { certificatesIn } from '../clues/expiry';
import { decodedValue } from '../clues/secrets';
import { type Hook, hostOf, isChainFrom, type Served, type Server } from '../clues/webhooks';
import { ROLLING_KINDS } from '../clues/workloads';

// Commands that end a webhook's fault. Each stops at its first error, only adds to a caBundle, and keeps the private key.

const MAX_HOOKS = 15;

/** A shell function that adds the certificate in $CA to one webhook's caBundle. It takes a configuration and a webhook. */
const TRUST = [
  `trust() { OLD=$(kubectl get "$1" -o jsonpath="{.webhooks[?(@.name=='$2')].clientConfig.caBundle}")`,
  String.raw`NEW=$({ echo "$OLD" | base64 -d; echo; echo "$CA"; } | base64 | tr -d '\n')`,
  String.raw`kubectl patch "$1" -p "{\"webhooks\":[{\"name\":\"$2\",\"clientConfig\":{\"caBundle\":\"$NEW\"}}]}"; }`,
].join(' && ');

const holdsPrivateKey = ({ secret }: Served, key: string): boolean =>
  decodedValue(secret, key).includes('PRIVATE KEY-----');

const keysOf = ({ secret }: Served): string[] =>
  Object.keys(secret.data ?? {}).filter((key) => FIELD_FORMS.key.test(key));

const secretIn = ({ ref }: Served): string =>
  `secret ${nameOrBlank(ref.name, 'NAME')} -n ${nameOrBlank(ref.namespace, 'NAMESPACE')}`;

const read = (served: Served, key: string): string =>
  `kubectl get ${secretIn(served)} -o go-template='{{index .data "${key}" | base64decode}}'`;

const trustedBy = (hooks: Hook[]): string[] =>
  hooks.slice(0, MAX_HOOKS).map(({ configuration: { kind, name: configuration }, name }) => {
    return `trust ${kind.toLowerCase()}/${nameOrBlank(configuration, 'CONFIGURATION')} ${nameOrBlank(name, 'WEBHOOK')}`;
  });

const script = (...steps: string[]): string => `(${TRUST}; ${steps.join(' && ')})`;

/** Adds the certificate's CA to each caBundle. If the Secret holds no valid CA, it adds the certificate itself. */
export function howToTrust(served: Served, hooks: Hook[], now: number): string | undefined {
  const vouches = (key: string): boolean => {
    const valid = certificatesIn(decodedValue(served.secret, key)).filter(({ validTo }) => Date.parse(validTo) > now);
    return !holdsPrivateKey(served, key) && isChainFrom(served.chain, valid);
  };
  const keys = keysOf(served).filter(vouches);
  const key = keys.find((each) => each !== served.key) ?? keys[0];
  if (!key) return undefined;
  const what =
    key === served.key
      ? 'The Secret holds no valid CA, so this command adds the certificate itself to the caBundle, which lasts until it is renewed.'
      : `This command adds the CA under ${key} to the caBundle.`;
  return `${what} To end the fault now, run it: ${script(`CA=$(${read(served, key)})`, ...trustedBy(hooks))}`;
}

/** Signs a new certificate with the key that the Secret has. It does nothing if someone has renewed the old one since. */
export function howToRenew(served: Served, hooks: Hook[], { workloads }: Server): string | undefined {
  const privateKeys = keysOf(served).filter((key) => holdsPrivateKey(served, key));
  const [privateKey] = privateKeys;
  const host = (hooks[0] && hostOf(hooks[0])) ?? '';
  const isUsable = keysOf(served).includes(served.key) && privateKey !== served.key && FIELD_FORMS.name.test(host);
  if (!privateKey || privateKeys.length > 1 || !isUsable || served.secret.immutable) return undefined;
  const earlierNames = served.chain[0]?.subjectAltName?.split(', ').filter((each) => /^DNS:[\w.-]+$/.test(each)) ?? [];
  const names = [...new Set([`DNS:${host}`, ...earlierNames])].slice(0, 10).join();
  const restarts = workloads
    .filter(({ kind }) => ROLLING_KINDS.includes(kind))
    .map(({ kind, name }) => `${kind.toLowerCase()}/${nameOrBlank(name, 'WORKLOAD')}`)
    .map((workload) => `kubectl rollout restart ${workload} -n ${nameOrBlank(served.ref.namespace, 'NAMESPACE')}`);
  const command = script(
    `CRT=$(${read(served, served.key)})`,
    '! echo "$CRT" | openssl x509 -noout -checkend 0',
    `CA=$(${read(served, privateKey)} | openssl req -new -x509 -key /dev/stdin -days 365 -subj /CN=${host.split('.')[0]} -addext subjectAltName=${names})`,
    ...trustedBy(hooks),
    String.raw`kubectl patch ${secretIn(served)} -p "{\"data\":{\"${served.key}\":\"$(echo "$CA" | base64 | tr -d '\n')\"}}"`,
    ...restarts,
  );
  const last = restarts.length > 0 ? ', and restarts the pods.' : ". Restart the webhook's pods afterwards.";
  return `This command signs a certificate for a year with the same key, adds it to the caBundle, stores it in the Secret${last} To end the fault now, run it: ${command}`;
}
