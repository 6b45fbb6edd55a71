import {
  ACCOUNT_ANNOTATION,
  FIELD_FORMS,
  INVALIDATED_LABEL,
  isUsedThoughInvalidated,
  TOKEN_TYPE,
  WANTS_TOKEN_ANNOTATION,
} from '../../findings/names';
import { likelyNamespace } from '../../findings/namespaces';
import type { Fact, FactOf } from '../../findings/schema';
import { adoptionOf, UNMARKED } from '../clues/adoption';
import { ownerOf } from '../clues/ownership';
import {
  describeRef,
  type KubeReader,
  type Live,
  type Manifest,
  type Metadata,
  may,
  pathOf,
  type Ref,
  secretRef,
} from '../kube';
import { makePlan, type Step } from '../steps/plan';
import { isOwn } from '../steps/step';
import { inspectRefusedToken } from './refused-token';
import { type Fix, healthy, needOf, type Repair } from './repair';

type Account = Ref<'ServiceAccount'>;

/** Argo Workflows looks for its token under this name, and nowhere else. */
const FIXED_SUFFIX = '.service-account-token';

const CLEANER_RISK =
  'Kubernetes 1.29 and later treat a token that its account lists as one that they generated. If it goes unused for a year and no pod mounts it, they invalidate it, and a year later delete it.';

function asTokenFault(fact: Fact): FactOf<'token-missing'> | undefined {
  if (fact.kind === 'token-missing') return fact;
  if (fact.kind !== 'secret-missing' || !fact.name.endsWith(FIXED_SUFFIX)) return undefined;
  const name = fact.name.slice(0, -FIXED_SUFFIX.length);
  return FIELD_FORMS.name.test(name)
    ? { kind: 'token-missing', name, namespace: fact.namespace, secret: fact.name }
    : undefined;
}

const isInvalidated = ({ metadata }: Live<'Secret'>): boolean => metadata.labels?.[INVALIDATED_LABEL] !== undefined;
const isUsable = (secret: Live<'Secret'>): boolean =>
  Boolean(secret.data?.token && secret.data['ca.crt']) && !isInvalidated(secret) && !secret.metadata.deletionTimestamp;

export function tokenSecret(account: Omit<Account, 'kind'>, name: string, marks: Metadata = {}): Manifest {
  const annotations = { ...marks.annotations, [ACCOUNT_ANNOTATION]: account.name };
  const metadata = { name, namespace: account.namespace, labels: marks.labels, annotations };
  return { apiVersion: 'v1', kind: 'Secret', metadata, type: TOKEN_TYPE };
}

function fixFor(account: Omit<Account, 'kind'>, secret = `${account.name}-fleetmend-token`): Fix {
  return {
    note: `It is best to have the client use the TokenRequest API. Until then, ship this Secret and list ${secret} first under the account's "secrets".`,
    manifests: [tokenSecret(account, secret)],
  };
}

/** A name that nothing has and that is not linked: a linked Secret would be seen while it is still empty. */
async function freeName(kube: KubeReader, account: Account, linked: string[], wanted?: string): Promise<string> {
  const base = `${account.name.slice(0, 220)}-fleetmend-token`;
  for (let attempt = wanted ? 0 : 1; ; attempt++) {
    const name = [wanted, base][attempt] ?? `${base}-${attempt}`;
    if (!linked.includes(name) && !(await kube.get(secretRef(account.namespace, name)))) return name;
  }
}

const CODES = {
  'token-missing': 'A client wants a token Secret that its account does not have.',
  'token-refused': 'The API server refuses the token in a token Secret that a pod uses.',
  'token-unfilled': 'The control plane never filled a token Secret.',
};
type Code = keyof typeof CODES;

export const token: Repair<FactOf<'token-missing' | 'secret-missing'>, Code> = {
  name: 'token',
  facts: ['token-missing', 'secret-missing'],
  codes: CODES,
  needs: [
    needOf('token', may('create delete', 'secrets'), may('patch', 'serviceaccounts')),
    { ...needOf('secret-value', may('patch', 'secrets')), name: 'replacing a refused token', exceptFor: [''] },
  ],

  claim(fact, origin) {
    const fault = asTokenFault(fact);
    if (!fault?.name) return undefined;
    const target = { kind: 'ServiceAccount', namespace: likelyNamespace(fault, origin), name: fault.name };
    return fault.cause === 'refused' ? { target, variant: 'refused' } : { target };
  },

  async fits(_, { metadata, secrets: [first] = [] }: Live<'ServiceAccount'>, kube) {
    const secret = first?.name ? await kube.get(secretRef(metadata.namespace, first.name)) : undefined;
    return !secret || !isUsable(secret);
  },

  async inspect(inspection) {
    const { target, evidence, kube } = inspection;
    const account = { ...target, kind: 'ServiceAccount' } as const;
    const live = await kube.get(account);
    if (!live) return healthy(`There is no ${describeRef(account)} here. It may belong to another cluster.`);
    const faults = evidence.flatMap(({ fact }) => asTokenFault(fact) ?? []);
    if (inspection.variant === 'refused') return inspectRefusedToken(inspection, faults);
    const all = await kube.list('Secret', { namespace: account.namespace, fieldSelector: `type=${TOKEN_TYPE}` });
    const tokens = all.filter(({ metadata }) => metadata.annotations?.[ACCOUNT_ANNOTATION] === account.name);
    const usable = tokens.filter(isUsable);
    const isUsableName = (name?: string): boolean => usable.some(({ metadata }) => metadata.name === name);
    const linked = (live.secrets ?? []).flatMap(({ name }) => name ?? []);
    const isAnnotated = live.metadata.annotations?.[WANTS_TOKEN_ANNOTATION] === 'true';
    const owner = ownerOf(live.metadata)?.description;

    const fixedName = faults.find(({ secret }) => secret === account.name + FIXED_SUFFIX)?.secret;
    const empty = tokens.find((secret) => !secret.data?.token);
    if (
      empty &&
      (usable.length === 0 ||
        faults.some(({ cause, secret }) => cause === 'unfilled' && secret === empty.metadata.name))
    ) {
      return {
        verdict: 'diagnosis',
        code: 'token-unfilled',
        mayClear: true,
        owner,
        summary: `The token Secret ${pathOf(empty.metadata)} was never filled.`,
        advice:
          'Check that kube-controller-manager runs its serviceaccount-token controller, with --service-account-private-key-file set. A new Secret would stay empty too.',
      };
    }
    const isWanted = faults.some(({ cause, secret }) => {
      if (cause === 'invalidated') {
        const token = tokens.find((each) => each.metadata.name === secret && isInvalidated(each));
        return token && (isAnnotated || isUsedThoughInvalidated(token.metadata.labels));
      }
      return cause === 'annotated' ? isAnnotated : cause !== 'unfilled';
    });
    if (!isWanted) return healthy('The account no longer lacks a token that anything wants.');
    const lacksFixedName = fixedName && !(await kube.get(secretRef(account.namespace, fixedName)));
    const wantsOnlyFixedName = fixedName && faults.every(({ secret }) => secret === fixedName);
    if (!lacksFixedName && (wantsOnlyFixedName || isUsableName(linked[0])))
      return healthy('The account has a working token.');

    // Listing someone else's token would hand it to the cleaner. One that is listed already only moves up.
    const reusable = lacksFixedName
      ? undefined
      : usable.find(({ metadata }) => isOwn(metadata) || linked.includes(metadata.name));
    const deleted = faults.find(({ cause }) => cause === 'deleted')?.secret;
    const secret =
      reusable?.metadata.name ?? (lacksFixedName ? fixedName : await freeName(kube, account, linked, deleted));
    const state = reusable
      ? `does not list its token Secret ${secret} first`
      : tokens.some(isInvalidated)
        ? 'has only a token that was invalidated for lack of use'
        : usable.length > 0
          ? 'lists no token Secret'
          : 'has no token Secret';
    const summary = `${describeRef(account)} ${lacksFixedName ? `has no token Secret named ${secret}` : state}.`;
    // A chart could come to hold a name that the client chose, but not one of fleetmend's own.
    const isChartsName = !reusable && (secret === fixedName || secret === deleted);
    const adoption = isChartsName
      ? await adoptionOf(secretRef(account.namespace, secret), inspection, live.metadata)
      : UNMARKED;
    if ('advice' in adoption)
      return { verdict: 'diagnosis', code: 'token-missing', mayClear: true, summary, ...adoption };
    const create: Step[] = reusable ? [] : [{ op: 'create', object: tokenSecret(account, secret, adoption.marks) }];
    return {
      verdict: 'plan',
      code: 'token-missing',
      owner,
      summary,
      targetUid: live.metadata.uid,
      autoBecause: `The account is annotated ${WANTS_TOKEN_ANNOTATION}: "true", which makes this automatic.`,
      plan: makePlan([...create, { op: 'linkToken', account, secret }], [{ test: 'firstSecretIsToken', account }]),
      askBecause: isAnnotated ? undefined : `The account is not annotated ${WANTS_TOKEN_ANNOTATION}: "true".`,
      risks: [
        'While it is in use, this token does not expire. Whoever can read the Secret can act as the account.',
        CLEANER_RISK,
        ...adoption.risks,
        ...(deleted ? ['Its token Secret was deleted, which may have been meant to revoke access.'] : []),
        ...(isAnnotated || faults.some(({ cause }) => cause)
          ? []
          : ['The client may mean an account of this name in another cluster.']),
      ],
      fix: fixFor(account, fixedName ?? (await freeName(kube, account, [], `${account.name}-token`))),
    };
  },

  explain(fact) {
    const fault = asTokenFault(fact);
    if (!fault) return undefined;
    const { name, namespace, secret } = fault;
    if (fault.cause === 'refused')
      return { summary: `The API server refuses the token in Secret ${pathOf({ namespace, name: secret ?? '' })}.` };
    return {
      summary: `${name ? `ServiceAccount ${pathOf({ namespace, name })}` : 'A ServiceAccount'} has no token Secret.`,
      advice: 'Kubernetes stopped making token Secrets in 1.24, and this client still expects one.',
      risks: ['A token Secret does not expire while it is in use.', CLEANER_RISK],
      fix: name ? fixFor({ namespace, name }, secret) : undefined,
    };
  },
};
