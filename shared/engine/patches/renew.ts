import { TOKEN_TYPE } from '../../findings/names';
import { canonical, plain, some } from '../../util/text';
import { joined } from '../../util/words';
import { type Expiry, expiriesOf, jwtClaims } from '../clues/expiry';
import { BUILT_IN_SOURCES, fill, matchSource, type SecretSource } from '../clues/secret-sources';
import { decodedValue } from '../clues/secrets';
import { Refusal } from '../errors';
import {
  describeRef,
  isFinal,
  KubeError,
  type KubeReader,
  type Live,
  patchUnchanged,
  pathOf,
  refOf,
  retryIfChanged,
  secretRef,
} from '../kube';
import type { ResultOf } from '../protocol/messages';
import { isAdopted } from '../steps/adopted';
import { type DataSource, isStandIn, MAX_COPIED_KEYS, type Supply } from '../steps/data-sources';
import { kindOf, lastingStepsOf } from '../steps/plan';
import { isApplied, type Run, wordsOfError } from '../steps/run';
import type { RunContext } from '../steps/run-plan';
import { disownData, produce } from '../steps/secret-data';
import { isAdoptable, RUN_ANNOTATION } from '../steps/step';

/** The NATS server keeps the first token as its password, so a new one would be refused. */
const NEVER_RENEWED = 'nats://';

type Data = Record<string, string>;
type Lifetime = Pick<Expiry, 'from' | 'until'>;
type SuppliedSecret = NonNullable<ResultOf<'review'>['secret']>;
export type Renewal = ResultOf<'renew'>;

/** The last Secret that a run creates. Any before it is a token's anchor. */
const supplyOf = ({ plan }: Run): Supply | undefined =>
  plan.steps.flatMap((step) => kindOf(step).supplies?.(step) ?? []).at(-1);

const sourceFor = ({ object: { metadata } }: Supply, sources: SecretSource[]): SecretSource | undefined =>
  [...sources, ...BUILT_IN_SOURCES].find((each) =>
    matchSource(each, { name: metadata.name, namespace: metadata.namespace ?? '' }),
  );

/** A run that was found by its labels has no record of where its values came from, so its source stands in for that. */
export function upkeepOf(run: Run, sources: SecretSource[]): SuppliedSecret['upkeep'] {
  const supply = supplyOf(run);
  if (!supply || supply.object.type === TOKEN_TYPE || supply.data?.from === 'helm') return undefined;
  if (isStandIn(supply)) return 'sync';
  const { name, namespace = '' } = supply.object.metadata;
  const source = sourceFor(supply, sources);
  const { copy, token, selfSigned } = source ?? {};
  const { data } = supply;
  if (data ? data.from === 'copy' : copy) {
    const variables = (source && matchSource(source, { name, namespace })) ?? {};
    const original = copy?.sync && fill(pathOf(copy), variables);
    return original && (data?.from !== 'copy' || pathOf(data.secret) === original) ? 'sync' : undefined;
  }
  const audience = data?.from === 'token' ? data.audience : token?.audience;
  if (audience?.startsWith(NEVER_RENEWED) || (token ?? selfSigned)?.renew === false) return undefined;
  return data || token || selfSigned ? 'renew' : undefined;
}

const keyOf = (data: DataSource | undefined): string | undefined =>
  data?.from === 'token' ? data.key : data?.from === 'selfSigned' ? data.certificateKey : undefined;

function lifetimeOf(secret: Live<'Secret'>, { data }: Supply): Lifetime | undefined {
  const expiry = expiriesOf(secret).find(({ key }) => key === (keyOf(data) ?? key));
  return expiry && { from: expiry.from, until: expiry.until };
}

/** Nothing unless the Secret that is there is the one that the run made. */
async function secretOf(run: Run, kube: KubeReader): Promise<[Supply, Live<'Secret'>] | undefined> {
  const supply = supplyOf(run);
  const live = supply && (await kube.get(secretRef(supply.object.metadata.namespace, supply.object.metadata.name)));
  if (!live || live.metadata.annotations?.[RUN_ANNOTATION] !== run.id || live.metadata.deletionTimestamp)
    return undefined;
  return (await isAdopted(kube, refOf(supply.object), live.metadata)) ? undefined : [supply, live];
}

/** Deleting an account is how its tokens are revoked, so a new account of that name gets none unasked. */
async function isRevoked({ data }: Supply, secret: Live<'Secret'>, kube: KubeReader): Promise<boolean> {
  if (data?.from !== 'token') return false;
  const uid = jwtClaims(decodedValue(secret, data.key))['kubernetes.io']?.serviceaccount?.uid;
  return uid !== undefined && uid !== (await kube.get(data.account))?.metadata.uid;
}

/** The keys that a copy's original had when it was last copied. They are journalled with spaces between them. */
function copiedKeysOf({ plan, stepStates }: Run): string[] {
  const planned = plan.checks.flatMap((check) => (check.test === 'hasKeys' ? check.keys : []));
  return stepStates[lastingStepsOf(plan).length - 1]?.copiedKeys?.split(' ') ?? planned;
}

/** What a synced copy should hold. A key that it was given and no longer has was removed by a person, and stays out. */
function syncedData(run: Run, original: Data = {}, copy: Live<'Secret'>): Data {
  const removed = copiedKeysOf(run).filter((key) => copy.data?.[key] === undefined);
  return Object.fromEntries(Object.entries(original).filter(([key]) => !removed.includes(key)));
}

/** Only a key that has reached the copy can be missed there later. */
function withCopiedKeys(run: Run, original: Data): Partial<Run> {
  const copiedKeys = Object.keys(original).join(' ');
  const at = lastingStepsOf(run.plan).length - 1;
  return { stepStates: run.stepStates.with(at, { ...run.stepStates[at], copiedKeys }) };
}

export async function suppliedBy(
  run: Run,
  sources: SecretSource[],
  kube: KubeReader,
): Promise<SuppliedSecret | undefined> {
  const [supply, live] = (await secretOf(run, kube)) ?? [];
  if (!supply || !live) return undefined;
  const upkeep = upkeepOf(run, sources);
  const original = upkeep === 'sync' && supply.data?.from === 'copy' ? await kube.get(supply.data.secret) : undefined;
  const isBehind =
    upkeep === 'sync'
      ? !original || canonical(syncedData(run, original.data, live)) !== canonical(live.data ?? {})
      : upkeep && (await isRevoked(supply, live, kube));
  return { run: run.id, lifetime: lifetimeOf(live, supply), upkeep, isBehind };
}

/** Those who have written a value that a renewal would replace. */
function writersOf({ metadata: { managedFields = [] } }: Live<'Secret'>, data: DataSource): string[] {
  const keys = [keyOf(data), data.from === 'selfSigned' && data.privateKeyKey];
  const isReplaced = (field: string): boolean => data.from === 'copy' || keys.includes(field.slice(2));
  return managedFields
    .filter(
      ({ manager, fieldsV1 }) => manager !== 'fleetmend' && Object.keys(fieldsV1?.['f:data'] ?? {}).some(isReplaced),
    )
    .map(({ manager }) => plain(manager));
}

async function rewrite(run: Run, supply: Supply, live: Live<'Secret'>, context: RunContext): Promise<Renewal> {
  const { kube } = context;
  const [ref, source] = [refOf(supply.object), supply.data];
  if (!source)
    throw new Refusal(
      'fleetmend has no record of the plan that made it. Save a copy of the Secret and delete it, and it is made anew once a client misses it.',
    );
  const writers = writersOf(live, source);
  if (writers.length > 0) throw new Refusal(`Its value was changed by ${some(writers)}, and is not overwritten.`);
  await context.checkConsent(run);
  const privateKey = source.from === 'selfSigned' ? decodedValue(live, source.privateKeyKey) : undefined;
  const isCopy = source.from === 'copy';
  const made =
    (await produce(isCopy ? { ...source, keys: undefined } : source, supply.object, kube, privateKey)).data ?? {};
  if (Object.keys(made).length > MAX_COPIED_KEYS)
    throw new Refusal(`Its original has more than ${MAX_COPIED_KEYS} keys now, which is too many to copy.`);
  const renewed = { ...live, data: isCopy ? syncedData(run, made, live) : { ...live.data, ...made } };
  if (canonical(renewed.data) === canonical(live.data ?? {})) return { lifetime: lifetimeOf(live, supply) };
  if (source.from === 'token' && !(await kube.userOf(decodedValue(renewed, source.key), source.audience)))
    throw new Refusal('The new token does not authenticate, so the old one is kept.');
  const change = { op: 'add', path: '/data', value: renewed.data } as const;
  await patchUnchanged(kube, ref, live.metadata, change).catch(retryIfChanged(ref, 'while it was being renewed'));
  if (isAdoptable(live.metadata)) await disownData(kube, ref);
  await context.journal(run.id, isCopy ? withCopiedKeys(run, made) : {}, `Renewed the values of ${describeRef(ref)}`);
  return { isRenewed: true, lifetime: lifetimeOf(renewed, supply) };
}

/** Gives a Secret new values in one write, so that it is never absent. One that is still young is left as it is. */
export async function renew(run: Run, sources: SecretSource[], context: RunContext): Promise<Renewal> {
  try {
    const [supply, live] = (isApplied(run) && (await secretOf(run, context.kube))) || [];
    const upkeep = upkeepOf(run, sources);
    if (!supply || !live || !upkeep) return {};
    if (await isRevoked(supply, live, context.kube))
      throw new Refusal(
        'Its account was deleted, so its token no longer works. To get a new one, save any other keys that the Secret has, and delete it.',
      );
    if (!isStandIn(supply) && !sourceFor(supply, sources))
      throw new Refusal(
        'No Secret source covers it any longer. Put its source back, with "renew: false" if it should run out.',
      );
    const lifetime = lifetimeOf(live, supply);
    const isYoung = upkeep === 'renew' && lifetime && context.now() < (lifetime.from + lifetime.until) / 2;
    return isYoung ? { lifetime } : await rewrite(run, supply, live, context);
  } catch (error) {
    if (!isFinal(error)) throw error;
    const isRefused = error instanceof KubeError && error.refusedBy !== undefined;
    const advice = 'Check that the chart is up to date, and has repairer.repairs.missingSecret.enabled=true.';
    return { refusal: joined(wordsOfError(error, run), isRefused && advice) };
  }
}
