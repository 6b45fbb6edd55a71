import { FIELD_FORMS } from '../../findings/names';
import { type Condition, failureOf, PRODUCERS, type Producer } from '../../graph/producers';
import { secretUsesOf } from '../../graph/secret-uses';
import { collect, describeRef, type KubeReader, type Live, type Ref, unlessForbidden } from '../kube';
import { nameOrBlank } from './advice';
import { isDeployHook } from './ownership';

/** Whatever is meant to make a Secret, and how it is doing. */
export interface Production {
  /** `producer-pending` also stands for one that claims to be done. */
  code: 'producer-failed' | 'producer-pending';
  owner: string;
  /** A whole sentence. */
  state: string;
  advice: string;
  /** Absent for a hook. */
  producer?: Ref<string>;
  /** The store or issuer, if the fault is there. */
  failedSupplier?: Ref<string>;
}

/** The kinds that supply a producer with values, each with the kind of producer that names it. */
export const SUPPLIED_KINDS: Partial<Record<string, string>> = {
  SecretStore: 'ExternalSecret',
  ClusterSecretStore: 'ExternalSecret',
  Issuer: 'Certificate',
  ClusterIssuer: 'Certificate',
};

export function supplierOf(producerKind: string, producer: Producer): Ref<string> | undefined {
  const { kind = '', name = '' } = PRODUCERS[producerKind]?.supplierOf?.(producer) ?? {};
  if (SUPPLIED_KINDS[kind] !== producerKind || !FIELD_FORMS.name.test(name)) return undefined;
  return { kind, name, namespace: kind.startsWith('Cluster') ? undefined : producer.metadata.namespace };
}

export const isDone = (producer: Producer): boolean => !failureOf(producer) && producer.status !== undefined;

/** A condition's message may quote a value, so only its reason is repeated. */
export const because = ({ reason = '' }: Condition): string => (FIELD_FORMS.kind.test(reason) ? ` (${reason})` : '');

const commandToDescribe = ({ kind, namespace, name }: Ref<string>): string =>
  `"kubectl describe ${nameOrBlank(kind.toLowerCase(), 'KIND')} ${nameOrBlank(name, 'NAME')}${namespace ? ` -n ${nameOrBlank(namespace, 'NAMESPACE')}` : ''}"`;

export const describeCommand = (ref: Ref<string>): string => `${commandToDescribe(ref)} shows its error message.`;

async function supplierTrouble(kube: KubeReader, ref: Ref<string>): Promise<string | undefined> {
  const supplier = await unlessForbidden<object | undefined>(kube.get(ref), {});
  if (!supplier) return `its ${describeRef(ref)} does not exist`;
  const failure = failureOf(supplier);
  return failure && `its ${describeRef(ref)} is not ready${because(failure)}`;
}

async function productionBy(kube: KubeReader, ref: Ref<string>, producer: Producer): Promise<Production> {
  const owner = `${ref.kind} ${ref.name}`;
  const failure = failureOf(producer);
  const supplier = isDone(producer) ? undefined : supplierOf(ref.kind, producer);
  const trouble = supplier && (await supplierTrouble(kube, { ...supplier, apiVersion: ref.apiVersion }));
  if (trouble) {
    const advice = `Put the ${supplier.kind} right, and the Secret follows.`;
    const state = `The ${owner} cannot make it, because ${trouble}.`;
    return { code: 'producer-failed', owner, state, advice, failedSupplier: supplier };
  }
  if (failure && (ref.kind !== 'Certificate' || failure.type === 'Issuing')) {
    const advice = /no key could decrypt/.test(String(failure.message))
      ? 'It was sealed for another cluster, namespace or name, or its key is lost. Seal it again with kubeseal.'
      : `Put the ${ref.kind} right, and do not make the Secret by hand. ${describeCommand(ref)}`;
    const state = `The ${owner}, which makes it, is failing${because(failure)}.`;
    return { code: 'producer-failed', owner, state, advice };
  }
  const state = failure
    ? `has not been issued${because(failure)}`
    : isDone(producer)
      ? 'says that it is ready, so the Secret was probably deleted since'
      : 'has not been looked at by its controller';
  const advice = `${failure ? 'Look at its CertificateRequest, and any Order and Challenge.' : 'Check that its controller runs.'} ${describeCommand(ref)}`;
  return { code: 'producer-pending', owner, state: `The ${owner}, which should make it, ${state}.`, advice };
}

/** A hook that is given the Secret's name as a word of its own, and does not read it, is there to make it. */
function isHookFor({ metadata, spec }: Live<'Job'>, secret: string): boolean {
  const pod = spec?.template.spec;
  // A Service often has its Secret's name, so the command or variable must speak of a Secret too.
  const words = [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])]
    .flatMap(({ command = [], args = [], env = [] }) => [
      [...command, ...args].join(' '),
      ...env.map(({ name, value = '' }) => `${name} ${value}`),
    ])
    .filter((text) => /secret/i.test(text))
    .flatMap((text) => text.split(/[^\w.-]+/));
  return isDeployHook(metadata) && words.includes(secret) && !secretUsesOf(pod).some(({ name }) => name === secret);
}

async function hookProduction(kube: KubeReader, { namespace, name }: Ref): Promise<Production | undefined> {
  const listing = collect(kube.stream('Job', { namespace }), (job) => isHookFor(job, name));
  const hooks = await unlessForbidden(listing, []);
  const has = ({ status }: Live<'Job'>, type: string): boolean =>
    status?.conditions?.some((each) => each.type === type && each.status === 'True') ?? false;
  const job = hooks.find((each) => !has(each, 'Complete'));
  if (!job) return undefined;
  const [owner, hasFailed] = [`hook Job ${job.metadata.name}`, has(job, 'Failed') || Boolean(job.status?.failed)];
  return {
    code: hasFailed ? 'producer-failed' : 'producer-pending',
    owner,
    state: `The ${owner}, which should make it, ${hasFailed ? 'has failed' : 'has not finished'}.`,
    advice: `Find out why with ${commandToDescribe({ kind: 'Job', namespace, name: job.metadata.name })} and its pod's log. Then deploy again.`,
  };
}

/** The ExternalSecret, SealedSecret, Certificate or hook that is meant to make a Secret, if there is one. */
export async function productionOf(
  kube: KubeReader,
  secret: Ref<'Secret'>,
  exists: boolean,
): Promise<Production | undefined> {
  const { namespace } = secret;
  const found = Object.entries(PRODUCERS).map(async ([kind, its]) => {
    for (const apiVersion of its?.apiVersions ?? []) {
      const all = (await unlessForbidden(kube.list({ kind, apiVersion }, { namespace }), [])) as Producer[];
      const producer = all.find((each) => its?.secretOf(each) === secret.name);
      if (producer && exists && !failureOf(producer)) return undefined;
      if (!producer) continue;
      const ref = { kind, apiVersion, namespace, name: producer.metadata.name };
      return { ...(await productionBy(kube, ref, producer)), producer: ref };
    }
    return undefined;
  });
  return (await Promise.all(found)).find(Boolean) ?? (exists ? undefined : hookProduction(kube, secret));
}
