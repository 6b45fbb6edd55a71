import { ACCOUNT_ANNOTATION, LAST_USED_LABEL, TOKEN_TYPE } from '../../findings/names';
import { workloadOf } from '../../findings/pods';
import { distinct, plain, some } from '../../util/text';
import { DAY, dateOf } from '../../util/time';
import { joined, naming, type Words } from '../../util/words';
import { covers } from '../clues/pull-secrets';
import { readApiReaders } from '../graph/api-readers';
import { readUsesIn, readUsesOf, type Use } from '../graph/around';
import { describeRef, type KubeReader, type Live, type Ref, secretRef } from '../kube';
import { isOwn } from './step';

// Why something that fleetmend made must stay. Each function answers nothing once it can go.
// A program can use an object through the API, so it is never enough that nothing names it. There must also be a sign
// that its users have moved to something else.

/** A token that was used this recently may be held by a client outside the cluster. */
const TOKEN_IDLE_TIME = 90 * DAY;
/** From this minor version, Kubernetes records when a token was last used. */
const RECORDS_USE_FROM = 28;
const MAX_RECORDED_USERS = 20;

const nameOfUser = ({ by }: Pick<Use, 'by'>): string => `${by.kind}/${by.name}`;
const isTemplate = ({ activity, by }: Use<string>): boolean => activity !== 'copy' && by.kind !== 'Pod';
const cannotTell = (unread: string[]): string => `fleetmend may not read ${some(unread)}, which may still use it.`;

/** Pods count too, such as those of an old ReplicaSet that still run. */
async function whyInUse(kube: KubeReader, ref: Ref): Promise<Words | undefined> {
  const { uses, unread } = await readUsesOf(kube, ref);
  if (uses.length === 0) return unread.length > 0 ? cannotTell(unread) : undefined;
  const users = (uses.some(isTemplate) ? uses.filter(isTemplate) : uses).map(({ by }) => by);
  return naming(
    users.map(({ namespace }) => namespace),
    `${describeRef(ref)} is still used by ${some(distinct(users.map((user) => plain(describeRef(user)))), 3)}.`,
  );
}

async function whySecretInUse(kube: KubeReader, ref: Ref<'Secret'>): Promise<Words | undefined> {
  const inUse = await whyInUse(kube, ref);
  if (inUse) return inUse;
  const { readersOf, unread } = await readApiReaders(kube, ref.namespace);
  const reader = readersOf(ref).find(({ reach }) => reach === 'name');
  if (reader) return `${plain(describeRef(reader.role))} names ${describeRef(ref)}, so a program may read it.`;
  return unread.length > 0 ? cannotTell(unread) : undefined;
}

export async function whyStandInNeeded(
  kube: KubeReader,
  ref: Ref<'Secret'>,
  originalRef: Ref<'Secret'>,
): Promise<Words | undefined> {
  const inUse = await whySecretInUse(kube, ref);
  if (inUse) return inUse;
  const [copy, original] = await Promise.all([kube.get(ref), kube.get(originalRef)]);
  if (Object.entries(copy?.data ?? {}).some(([key, value]) => original?.data?.[key] !== value))
    return `${describeRef(ref)} holds values that ${originalRef.name} does not, and they would be lost.`;
  const { uses } = await readUsesOf(kube, originalRef);
  return uses.length > 0 ? undefined : `Nothing uses ${originalRef.name} in its place yet.`;
}

/** The workloads whose templates name an account, with spaces between them. A journal keeps this. */
export async function recordUsersOf(kube: KubeReader, account: Ref): Promise<string> {
  const { uses } = await readUsesOf(kube, account);
  const users = uses.filter((use) => use.use === 'account' && isTemplate(use)).map(nameOfUser);
  return distinct(users).slice(0, MAX_RECORDED_USERS).join(' ');
}

/** `madeFor` is what `recordUsersOf` gave when the account was made. */
export async function whyAccountNeeded(kube: KubeReader, ref: Ref, madeFor = ''): Promise<Words | undefined> {
  const inUse = await whyInUse(kube, ref);
  if (inUse) return inUse;
  const { uses } = await readUsesIn(kube, ref.namespace);
  const hasMoved = uses.some((use) => use.use === 'account' && madeFor.split(' ').includes(nameOfUser(use)));
  return hasMoved
    ? undefined
    : joined(
        `Nothing runs as ${describeRef(ref)} now, but no workload has moved from it to another account.`,
        'If nothing will need it, undo the repair.',
      );
}

/** A pod gets its account's pull Secrets only if its template has none of its own. */
export async function whyPullSecretNeeded(kube: KubeReader, account: Ref, name: string): Promise<Words | undefined> {
  const { namespace } = account;
  const { uses, unread } = await readUsesIn(kube, namespace);
  const pulls = uses.filter((use) => use.use === 'pull' && isTemplate(use));
  const users = uses.filter(
    ({ use, to, by, activity }) =>
      use === 'account' && to.name === account.name && activity !== 'copy' && by.kind !== 'Secret',
  );
  const pullsOf = (user: Use<string>): Use<string>[] => pulls.filter((each) => nameOfUser(each) === nameOfUser(user));
  if (!users.flatMap(pullsOf).some(({ to }) => to.name === name))
    return `No manifest of ${describeRef(account)} or of its workloads lists ${name} yet.`;
  const secret = await kube.get(secretRef(namespace, name));
  const pods = await kube.list('Pod', { namespace, fieldSelector: `spec.serviceAccountName=${account.name}` });
  const needsIt = ({ spec }: Live<'Pod'>): boolean =>
    [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].some(
      ({ image = '' }) => secret && covers(secret, image),
    );
  const mayRelyOnIt = (user: Use<string>): boolean => {
    const own = pods.filter(({ metadata }) =>
      [`Pod/${metadata.name}`, nameOfUser({ by: workloadOf(metadata) })].includes(nameOfUser(user)),
    );
    return pullsOf(user).length === 0 && (own.length === 0 || own.some(needsIt));
  };
  const relying = users.filter(mayRelyOnIt).map(({ by }) => plain(describeRef(by)));
  if (relying.length > 0) return `${some(relying, 3)} may still get ${name} from the account.`;
  return unread.length > 0 ? cannotTell(unread) : undefined;
}

/** A token under such a name is found only through its account's list. A client may ask for any other by name. */
export const isListedToken = (name: string): boolean => /-fleetmend-token(?:-\d+)?$/.test(name);

async function hasOtherToken(kube: KubeReader, account: Ref<'ServiceAccount'>, ours: string): Promise<boolean> {
  const [first] = (await kube.get(account))?.secrets?.flatMap(({ name }) => (name && name !== ours ? name : [])) ?? [];
  const token = first ? await kube.get(secretRef(account.namespace, first)) : undefined;
  const isItsToken = token?.type === TOKEN_TYPE && token.metadata.annotations?.[ACCOUNT_ANNOTATION] === account.name;
  return isItsToken && !isOwn(token.metadata) && Boolean(token.data?.token);
}

/** Deleting a token's Secret revokes it, and a client may have kept a copy. So it must be known to be idle. */
export async function whyTokenNeeded(
  kube: KubeReader,
  account: Ref<'ServiceAccount'>,
  name: string,
): Promise<Words | undefined> {
  if (!(await hasOtherToken(kube, account, name))) return `${describeRef(account)} lists no token of its own yet.`;
  const ref = secretRef(account.namespace, name);
  const token = await kube.get(ref);
  if (!token) return undefined;
  const byHand = 'Once no client holds it, undo the repair.';
  const lastUsed = Date.parse(token.metadata.labels?.[LAST_USED_LABEL] ?? '');
  if (lastUsed > Date.now() - TOKEN_IDLE_TIME) return `The token in ${name} was used on ${dateOf(lastUsed)}. ${byHand}`;
  if (!(Number((await kube.version()).split('.')[1]) >= RECORDS_USE_FROM))
    return `This cluster does not record whether the token in ${name} is used. ${byHand}`;
  return whySecretInUse(kube, ref);
}
