import { FIELD_FORMS, isPullType, PULL_TYPE, registryOf } from '../../findings/names';
import { workloadOf } from '../../findings/pods';
import type { FactOf } from '../../findings/schema';
import { plain, some } from '../../util/text';
import { timeOf } from '../../util/time';
import type { Words } from '../../util/words';
import { SAVE_BARE_PODS } from '../clues/advice';
import { lastWriteOf, ownerOf } from '../clues/ownership';
import { covers, coversImage, fittingSecrets, howToCreateLogin, registriesIn } from '../clues/pull-secrets';
import { reportersAccount } from '../clues/reports';
import { workloadOwnerOf } from '../clues/workload-owner';
import { type Edit, validEdits } from '../edits/edit';
import { editsOfUsers, isGenerated, originOf } from '../edits/origin';
import { describeRef, type KubeReader, type Live, manifestOf, may, pathOf, type Ref, secretRef } from '../kube';
import { appliersOfPullSecrets, pullSecretsOf } from '../steps/kinds/attach-pull-secret';
import { makePlan } from '../steps/plan';
import {
  type Diagnosis,
  type Evidence,
  type Healthy,
  handedOn,
  healthy,
  needOf,
  type Outcome,
  type Repair,
} from './repair';

const CODES = {
  'pull-secret-none': 'A registry wants a login, and the pods have no pull Secret.',
  'pull-secret-other-registry': "The pods' pull Secrets have no login for that registry.",
  'pull-secret-malformed': 'A pull Secret holds no usable login.',
  'pull-credentials-refused': 'The registry refused the login in a pull Secret.',
  'pull-pods-outdated': 'A fitting pull Secret is there now, and the pods have not got it or not tried it yet.',
};
type Code = keyof typeof CODES;
type Secret = Live<'Secret'>;

const MAX_HANDED_ON = 10;
const RECREATE = `A pod gets its pull Secrets when it is created, so delete the pods that cannot pull. ${SAVE_BARE_PODS}`;

/** An image from the registry that the pod is still waiting for. */
function awaitedImage({ metadata, spec, status }: Live<'Pod'>, registry: string | undefined): string | undefined {
  if (metadata.deletionTimestamp || ['Succeeded', 'Failed'].includes(status?.phase ?? '')) return undefined;
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].find(({ name, image = '' }) => {
    // The kubelet's Event can come before its first status.
    const { state = { waiting: { reason: 'ErrImagePull' } } } = statuses.find((each) => each.name === name) ?? {};
    return (
      /ImagePull|ContainerCreating/.test(state.waiting?.reason ?? '') &&
      registryOf(image) === (registry ?? registryOf(image))
    );
  })?.image;
}

interface Pull {
  image: string;
  namespace?: string;
  /** When that was last reported. */
  refusedAt: number;
  report: Evidence;
  /** All of the account's pods that wait for an image from the registry. */
  waiting: Live<'Pod'>[];
}

/** Why the pod's own pull Secrets did not do. */
function causeOf(
  secrets: Secret[],
  { image, namespace, refusedAt }: Pull,
): Pick<Diagnosis<Code>, 'code' | 'advice'> & { why: string } {
  const registry = plain(registryOf(image));
  const names = (those: Secret[]): string => `Secret ${some(those.map(({ metadata }) => metadata.name))}`;
  const covering = secrets.filter((each) => covers(each, image));
  const malformed = secrets.filter((each) => !registriesIn(each));
  const create = [
    registry === 'docker.io' && 'Docker Hub also refuses a name that does not exist, so check that first.',
    /\.ecr\.|\.azurecr\.|gcr\.io$|\.pkg\.dev$/.test(registry) &&
      "If the nodes' own cloud identity is meant to pull it, check that identity's rights.",
    'To give the pods a login, create a pull Secret, and name it in imagePullSecrets.',
    howToCreateLogin({ namespace }, registry),
  ]
    .filter(Boolean)
    .join(' ');
  if (covering.some(({ metadata }) => lastWriteOf(metadata) > refusedAt))
    return {
      code: 'pull-pods-outdated',
      why: `they have not tried again since ${names(covering)} changed`,
      advice: 'The kubelet tries again within five minutes, and a new pod tries at once.',
    };
  if (covering.length > 0)
    return {
      code: 'pull-credentials-refused',
      why: `${registry} refused the login in ${names(covering)}`,
      advice:
        "It has expired or been revoked, or may not read that repository. Check the image's name, and then replace the login.",
    };
  if (malformed.length > 0)
    return {
      code: 'pull-secret-malformed',
      why: `${names(malformed)} holds no usable login`,
      advice:
        'It needs JSON with "auths", and for each registry a username and password, or "auth" as base64 of user:password. Correct that value where the Secret comes from.',
    };
  const isForOtherPath = secrets.some((each) =>
    registriesIn(each)?.some((entry) => coversImage(entry.split('/')[0] ?? '', image)),
  );
  if (secrets.length === 0) return { code: 'pull-secret-none', why: 'they have no pull Secret', advice: create };
  return {
    code: 'pull-secret-other-registry',
    why: isForOtherPath
      ? `the login in ${names(secrets)} is for another path of that registry`
      : `no login in ${names(secrets)} is for that host and port`,
    advice: create,
  };
}

/** A pull Secret that is missing or has the wrong type is the cause. `secrets` has an entry for each of `named`. */
function handToSecrets(
  pod: Live<'Pod'>,
  named: string[],
  secrets: (Secret | undefined)[],
  report: Evidence,
): Healthy | undefined {
  const { namespace } = pod.metadata;
  const facts = named.flatMap((name, at): FactOf<'secret-missing' | 'secret-type-mismatch'> | [] => {
    const [secret, wanted] = [secrets[at], { namespace, name, usage: 'pull' } as const];
    if (!FIELD_FORMS.name.test(name) || isPullType(secret?.type)) return [];
    return secret
      ? { kind: 'secret-type-mismatch', ...wanted, wantedType: PULL_TYPE }
      : { kind: 'secret-missing', ...wanted };
  });
  if (facts.length === 0) return undefined;
  const origin = { ...report.origin, name: pod.metadata.name };
  return handedOn(
    `The cause is the pull Secret ${some(facts.map(({ name }) => name))}, which has an incident of its own.`,
    facts.slice(0, MAX_HANDED_ON).map((fact) => ({ ...report, fact, origin })),
  );
}

function editsOfWorkloads(kube: KubeReader, { waiting, namespace }: Pull, name: string): Promise<Edit[] | undefined> {
  const workloads = waiting.map(({ metadata }) => ({ by: { ...workloadOf(metadata), namespace } }));
  return editsOfUsers(kube, workloads, (origin) => ({ change: 'add-pull-secret', ...origin, name }));
}

/** Kubernetes makes the default account, so unless someone deploys that too, the Secret goes in the workloads. */
async function editsOfAccount(
  kube: KubeReader,
  account: Live<'ServiceAccount'>,
  pull: Pull,
  name: string,
): Promise<Edit[] | undefined> {
  const { metadata } = account;
  if (!isGenerated(metadata) && (metadata.name !== 'default' || ownerOf(metadata))) {
    const ref = { kind: 'ServiceAccount', namespace: metadata.namespace, name: metadata.name };
    return validEdits([{ change: 'add-pull-secret', ...(await originOf(kube, ref, metadata)), name }]);
  }
  // A list of their own would cost the pods those that they get from the account.
  return pullSecretsOf(account).length === 0 ? editsOfWorkloads(kube, pull, name) : undefined;
}

async function inspectPull(
  kube: KubeReader,
  account: Ref<'ServiceAccount'>,
  pod: Live<'Pod'>,
  pull: Pull,
): Promise<Outcome<Code>> {
  const { image } = pull;
  const named = pullSecretsOf(pod.spec);
  const secrets = await Promise.all(
    named.map((name) => (FIELD_FORMS.name.test(name) ? kube.get(secretRef(account.namespace, name)) : undefined)),
  );
  const present = secrets.filter((each) => each !== undefined).filter(({ type }) => isPullType(type));
  const { why, ...cause } = causeOf(present, pull);
  const isCovered = present.some((each) => covers(each, image));
  const handOver = !isCovered && handToSecrets(pod, named, secrets, pull.report);
  if (handOver) return handOver;
  const described = {
    ...cause,
    owner: (await workloadOwnerOf(kube, pod.metadata))?.description,
    summary: `Pods of ${describeRef(account)} cannot pull from ${plain(registryOf(image))}, because ${why}.`,
  };
  const diagnosis = (advice: Words, code = cause.code): Diagnosis<Code> => ({
    verdict: 'diagnosis',
    ...described,
    code,
    advice,
    mayClear: true,
    ...(code === 'pull-pods-outdated' && { restartsStuckPods: true }),
  });
  const [live, fitting] = await Promise.all([kube.get(account), fittingSecrets(kube, account.namespace, image)]);
  const [secret, ...others] = fitting.filter((name) => !named.includes(name));
  if (!live || !secret || isCovered) return diagnosis(cause.advice);

  const listed = pullSecretsOf(live);
  const fits = `Secret ${some([secret, ...others])} ${others.length > 0 ? 'have' : 'has'} a login for it.`;
  // Admission gives a pod its account's list only if the pod has none of its own.
  if (!named.every((name) => listed.includes(name))) {
    const edits = others.length === 0 ? await editsOfWorkloads(kube, pull, secret) : undefined;
    return {
      ...diagnosis(
        `${fits} The pods have a list of their own, so add it to imagePullSecrets in the workload's template.`,
      ),
      fix: edits && { note: "Add the pull Secret in the workload's chart or manifests.", manifests: [], edits },
    };
  }
  if (fitting.some((name) => listed.includes(name)))
    return diagnosis(
      'The account lists one now. A pod gets its pull Secrets when it is created, so replace the pods.',
      'pull-pods-outdated',
    );
  const imagePullSecrets = [...listed, secret].map((name) => ({ name }));
  const fix = {
    note: "Set this on the account, in the workload's chart or manifests.",
    manifests: [manifestOf(account, { imagePullSecrets })],
    edits: others.length === 0 ? await editsOfAccount(kube, live, pull, secret) : undefined,
  };
  const appliers = appliersOfPullSecrets(live);
  if (appliers.length > 0)
    return {
      ...diagnosis(`${fits} ${some(appliers)} sets the account's imagePullSecrets, so add it there. ${RECREATE}`),
      fix,
    };
  const { advice, ...offered } = described;
  return {
    ...{ verdict: 'plan', ...offered, fix, targetUid: live.metadata.uid },
    summary: `${described.summary} ${fits}`,
    plan: makePlan([{ op: 'attachPullSecret', account, secret }], [{ test: 'listsPullSecret', account, secret }]),
    askBecause: 'Giving an account a pull Secret needs approval by default.',
    risks: [
      `Every new pod of ${pathOf(account)} can then pull whatever that login can. fleetmend has not tried the login.`,
    ],
  };
}

export const imagePull: Repair<FactOf<'pull-refused'>, Code> = {
  name: 'image-pull',
  facts: ['pull-refused'],
  codes: CODES,
  needs: [needOf('image-pull', may('patch', 'serviceaccounts'))],

  // A pod's log may tell of a pull that its program made.
  claim: ({ registry }, origin) => (origin.source === 'events' ? reportersAccount(origin, registry) : undefined),

  async inspect({ target, variant, evidence, kube }) {
    const { namespace, name } = target;
    const pods = await kube.list('Pod', { namespace, fieldSelector: `spec.serviceAccountName=${name}` });
    pods.sort((a, b) => timeOf(b.metadata.creationTimestamp) - timeOf(a.metadata.creationTimestamp));
    const report = evidence.reduce((latest, each) => (each.lastSeen > latest.lastSeen ? each : latest));
    const waiting = pods.filter((pod) => awaitedImage(pod, variant));
    const refusal = { namespace, refusedAt: report.lastSeen, report, waiting };
    for (const pod of waiting) {
      const image = awaitedImage(pod, variant);
      if (image) return inspectPull(kube, { ...target, kind: 'ServiceAccount' }, pod, { image, ...refusal });
    }
    return healthy('No pod of the account is waiting for an image from that registry.');
  },

  explain: ({ registry }) => ({
    summary: `${registry ?? 'A registry'} refused to let a pod pull an image.`,
    advice: `Check the image's name. Then check that the pod or its account names a pull Secret in the same namespace, with a working login for that registry. ${RECREATE}`,
  }),
};
