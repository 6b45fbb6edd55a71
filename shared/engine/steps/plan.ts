import { digest, some } from '../../util/text';
import { describeRef, type Manifest, pathOf, type Ref, type Right, refOf } from '../kube';

/** Where a new Secret's values come from. They are fetched or made only when the step runs. */
export type DataSource =
  | {
      from: 'copy';
      secret: Ref<'Secret'>;
      /** Those that are copied. A plan that an earlier release stored names none, and copies all. */
      keys?: string[];
    }
  | {
      from: 'token';
      account: Ref<'ServiceAccount'>;
      key: string;
      audience?: string;
      expirationSeconds: number;
      /** A Secret of fleetmend's own, whose deletion revokes the token. */
      boundTo: string;
    }
  | { from: 'selfSigned'; dnsNames: string[]; certificateKey: string; privateKeyKey: string; days: number };

export interface CreateStep {
  op: 'create';
  object: Manifest;
  data?: DataSource;
  /** A Secret of this name with one of these owners is about to be collected, so it counts as absent. */
  doomedOwners?: string[];
}

export interface RetypeStep {
  op: 'retypeSecret';
  ref: Ref<'Secret'>;
  uid: string;
  from: string;
  to: string;
}

export interface LinkStep {
  op: 'linkToken';
  account: Ref<'ServiceAccount'>;
  secret: string;
}

export interface AttachStep {
  op: 'attachPullSecret';
  account: Ref<'ServiceAccount'>;
  secret: string;
}

export type Step = CreateStep | RetypeStep | LinkStep | AttachStep;

/** One right in a plan. */
export interface Grant {
  right: Right;
  /** Set if it was not itself denied. */
  isCompanion?: true;
  /** Why it is in the plan, or is wider than what was denied: a key of the table of reasons. */
  reason?: string;
}

/** The test that the failing client would make. */
export type Check =
  | ({ test: 'allowed'; account: string } & Grant)
  | { test: 'acceptsType'; ref: Ref<'Secret'>; type: string }
  | { test: 'firstSecretIsToken'; account: Ref<'ServiceAccount'> }
  | { test: 'listsPullSecret'; account: Ref<'ServiceAccount'>; secret: string }
  | { test: 'hasKeys'; ref: Ref<'Secret'>; keys: string[] }
  | { test: 'authenticates'; ref: Ref<'Secret'>; key: string; account: string; audience?: string }
  | { test: 'exists'; ref: Ref };

export interface Plan {
  hash: string;
  steps: Step[];
  checks: Check[];
  /** Facts beyond the steps that an approver relies on. The hash covers them. */
  premises?: string[];
}

/** The hash leaves out UIDs, so one fault has one hash in every cluster, and after an undo has recreated its object. */
export function makePlan(steps: Step[], checks: Check[], premises: string[] = []): Plan {
  const lasting = steps.map((step) => ({ ...step, uid: undefined, doomedOwners: undefined }));
  return { hash: digest({ steps: lasting, premises }, 16), steps, checks, ...(premises.length > 0 && { premises }) };
}

export function describeRight({ verb, apiGroup, resource, subresource, name, nonResourceURL }: Right): string {
  if (nonResourceURL) return `${verb} ${nonResourceURL}`;
  const what = `${resource}${apiGroup ? `.${apiGroup}` : ''}${subresource ? `/${subresource}` : ''}`;
  return `${verb} ${what}${name ? ` "${name}"` : ''}`;
}

function describeData(data: DataSource): string {
  if (data.from === 'copy')
    return `a copy of ${pathOf(data.secret)}${data.keys?.length ? `, with the keys ${some(data.keys, 100)}` : ''}`;
  if (data.from === 'selfSigned') return `a self-signed P-256 pair for ${data.dnsNames.join(', ')}`;
  return `a token of ${pathOf(data.account)} for ${data.audience ?? 'the API server'}`;
}

interface Rule {
  verbs: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
}

export function describeRule(rule: Rule): string {
  const [resource, ...subresource] = rule.resources?.[0]?.split('/') ?? [];
  return describeRight({
    verb: rule.verbs.join(', '),
    apiGroup: rule.apiGroups?.[0],
    resource,
    subresource: subresource.join('/'),
    name: rule.resourceNames?.[0],
    nonResourceURL: rule.nonResourceURLs?.[0],
  });
}

export function describeStep(step: Step): string {
  if (step.op === 'linkToken') return `List ${step.secret} first among the secrets of ${describeRef(step.account)}`;
  if (step.op === 'attachPullSecret')
    return `Add ${step.secret} to the imagePullSecrets of ${describeRef(step.account)}`;
  if (step.op === 'retypeSecret') {
    return `Back up ${describeRef(step.ref)}, then recreate it as ${step.to} with the same data and metadata`;
  }
  const { rules, subjects, type } = step.object as { rules?: Rule[]; subjects?: Ref[]; type?: string };
  const details = [
    type && type !== 'Opaque' && `of type ${type}`,
    step.data && `holding ${describeData(step.data)}`,
    rules && `allowing ${rules.map(describeRule).join('; ')}`,
    subjects && `for ${subjects.map(describeRef).join(', ')}`,
  ];
  return [`Create ${describeRef(refOf(step.object))}`, ...details.filter(Boolean)].join(' ');
}

export const grantsOf = (plan: Plan | undefined): Grant[] =>
  plan?.checks.filter((check) => check.test === 'allowed') ?? [];

export const rightsOf = (plan: Plan | undefined): Right[] => grantsOf(plan).map(({ right }) => right);

/** The object that a step writes. */
export const refOfStep = (step: Step): Ref =>
  step.op === 'create' ? refOf(step.object) : step.op === 'retypeSecret' ? step.ref : step.account;

export const deletes = ({ steps }: Plan): boolean => steps.some(({ op }) => op === 'retypeSecret');
