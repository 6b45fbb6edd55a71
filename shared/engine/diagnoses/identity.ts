import type { FactOf } from '../../findings/schema';
import { plain } from '../../util/text';
import { howToReplace } from '../clues/advice';
import {
  isStillReported,
  NO_LONGER_REPORTED,
  PODS_ARE_GONE,
  reportersAccount,
  reportingPod,
  subjectOfAccount,
} from '../clues/reports';
import { workloadOwnerOf } from '../clues/workload-owner';
import { describeRef, type Live, type Ref } from '../kube';
import type { Repair } from '../repairs/repair';

type Refused = FactOf<'identity-refused'>;

interface Provider {
  name: string;
  /** On the account: which identity it asks for. */
  annotation?: string;
  /** Where a webhook puts that in a pod, when the pod is created. */
  variable?: string;
  /** What must match at the provider. */
  mustMatch(account: Omit<Ref, 'kind'>): string;
}

const PROVIDERS: Record<Refused['provider'], Provider> = {
  aws: {
    name: 'AWS',
    annotation: 'eks.amazonaws.com/role-arn',
    variable: 'AWS_ROLE_ARN',
    mustMatch: (account) =>
      `The role's trust policy must name this cluster's OIDC provider, the subject ${subjectOfAccount(account)} and the audience sts.amazonaws.com.`,
  },
  azure: {
    name: 'Azure',
    annotation: 'azure.workload.identity/client-id',
    variable: 'AZURE_CLIENT_ID',
    mustMatch: (account) =>
      `The identity needs a federated credential with this cluster's issuer, the subject ${subjectOfAccount(account)} and the audience api://AzureADTokenExchange. The pod needs the label azure.workload.identity/use=true.`,
  },
  google: {
    name: 'Google Cloud',
    annotation: 'iam.gke.io/gcp-service-account',
    mustMatch: ({ namespace, name }) =>
      `The Google account must give roles/iam.workloadIdentityUser to serviceAccount:PROJECT.svc.id.goog[${namespace}/${name}].`,
  },
  vault: {
    name: 'Vault',
    mustMatch: (account) =>
      `The subject is ${subjectOfAccount(account)}, so the role must have ${account.name} in bound_service_account_names and ${account.namespace} in bound_service_account_namespaces. Vault must also be able to review tokens in this cluster.`,
  },
};

/** What the account and its pod ask for. */
function requestOf(
  { annotation, variable }: Provider,
  account: Live<'ServiceAccount'> | undefined,
  { spec, metadata }: Live<'Pod'>,
): string {
  if (!annotation) {
    const role = metadata.annotations?.['vault.hashicorp.com/role'];
    return role ? `The pod's vault.hashicorp.com/role is ${plain(role)}.` : '';
  }
  const wanted = account?.metadata.annotations?.[annotation];
  if (!wanted) return `The account has no annotation ${annotation}.`;
  const given = spec?.containers.flatMap(({ env = [] }) => env).find(({ name }) => name === variable)?.value;
  const outdated =
    given && given !== wanted
      ? ` The pod's ${variable} differs, and only a new pod gets the new value. ${howToReplace(metadata)}`
      : '';
  return `The account's ${annotation} is ${plain(wanted)}.${outdated}`;
}

export const identity: Repair<Refused, 'identity-refused'> = {
  name: 'identity',
  facts: ['identity-refused'],
  codes: { 'identity-refused': "AWS, Azure, Google Cloud or Vault refuses an account's token." },
  needs: [],

  claim: ({ provider }, origin) => reportersAccount(origin, provider),

  async inspect(inspection) {
    const { target, evidence, kube, now } = inspection;
    const [pod, fact] = [await reportingPod(inspection), evidence[0]?.fact];
    if (!pod || !fact) return PODS_ARE_GONE;
    if (!isStillReported(evidence, now)) return NO_LONGER_REPORTED;
    const provider = PROVIDERS[fact.provider];
    const account = await kube.get({ ...target, kind: 'ServiceAccount' });
    return {
      ...{ verdict: 'diagnosis', code: 'identity-refused', mayClear: true },
      owner: (await workloadOwnerOf(kube, pod.metadata))?.description,
      summary: `${provider.name} refuses the token of ${describeRef(target)}.`,
      advice: `${requestOf(provider, account, pod)} ${provider.mustMatch(target)}`.trim(),
    };
  },

  explain({ provider }) {
    const { name, annotation, mustMatch } = PROVIDERS[provider];
    const check = annotation ? `Check the account's annotation ${annotation}. ` : '';
    return {
      summary: `${name} refuses a ServiceAccount's token.`,
      advice: check + mustMatch({ namespace: 'NAMESPACE', name: 'ACCOUNT' }),
    };
  },
};
