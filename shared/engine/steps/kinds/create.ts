import type { V1PolicyRule } from '@kubernetes/client-node';
import * as z from 'zod';
import { ACCOUNT_ANNOTATION, TOKEN_TYPE } from '../../../findings/names';
import { canonical, plain, some } from '../../../util/text';
import { isBeingCollected, secretHeadroom } from '../../clues/secrets';
import { Refusal } from '../../errors';
import type { Kind, Live, Manifest, Metadata, Ref } from '../../kube';
import { API_VERSIONS, describeRef, hasStatus, refOf, resourceOf, secretRef, WRITTEN_KINDS } from '../../kube';
import { describeRule } from '../../kube/describe-rights';
import { namespaceName, ruleSchema, word, words, writtenRefSchema } from '../../protocol/parts';
import { Adopted, isAdopted } from '../adopted';
import { BACKUP_LABEL } from '../backup';
import { dataSourceSchema, describeData, isStandIn } from '../data-sources';
import { CollectorIsLate, removeUnchanged } from '../deletion';
import { dependentsOf, tokenSecretsOf, waitForNewKinds } from '../dependents';
import { disownData, produce } from '../secret-data';
import type { StepContext, StepKind } from '../step';
import { INCIDENT_ANNOTATION, isAdoptable, isOwn, notOurs, RUN_ANNOTATION } from '../step';
import { isListedToken, recordUsersOf, whyAccountNeeded, whyStandInNeeded, whyTokenNeeded } from '../still-needed';

const objectSchema: z.ZodType<Manifest> = z.looseObject({
  apiVersion: word,
  kind: z.enum(WRITTEN_KINDS),
  metadata: z.looseObject({ name: word, namespace: namespaceName.optional() }),
  type: word.optional(),
  rules: z.array(ruleSchema).optional(),
  subjects: z.array(z.looseObject({ kind: word, namespace: word.optional(), name: word })).optional(),
});
const schema = z.strictObject({
  op: z.literal('create'),
  object: objectSchema,
  data: dataSourceSchema.optional(),
  /** A Secret of this name with one of these owners is about to be collected, so it counts as absent. */
  doomedOwners: words.optional(),
});
const outlineSchema = z.strictObject({ op: z.literal('create'), ref: writtenRefSchema });

export type CreateStep = z.infer<typeof schema>;

/** The repairs that create each kind of object. Roles and bindings come from `rbac`. */
const CREATED_BY: Partial<Record<Kind, string[]>> = {
  Secret: ['token', 'missing-secret'],
  ServiceAccount: ['service-account'],
};
const ELSEWHERE = { kind: 'Secret', namespace: '(another namespace)', name: '(not shown)' } as const;
const RACE_ATTEMPTS = 200;
/** Changes to these are not counted as another writer's: control planes make them, under many manager names. */
const ANYONES_FIELDS = ['f:metadata', 'f:secrets'];

/** Without this, Sealed Secrets refuses to write a Secret that exists, so the patch would block its own lasting fix. */
const MAY_BE_TAKEN_OVER = { 'sealedsecrets.bitnami.com/managed': 'true' };

const madeByRun = ({ metadata }: Live<Kind>, { run }: StepContext): boolean =>
  metadata.annotations?.[RUN_ANNOTATION] === run;

function hasContentOf(live: Live<Kind>, { apiVersion, kind, metadata, ...content }: Manifest): boolean {
  const fields: Record<string, unknown> = { ...live };
  return Object.entries(content).every(
    ([field, value]) => value === undefined || canonical(fields[field]) === canonical(value),
  );
}

/** An earlier run's object that is still just what this step would make, such as a Role whose binding was deleted. */
const isLeftFromEarlier = (live: Live<Kind>, { object, data }: CreateStep): boolean =>
  !data && isOwn(live.metadata) && hasContentOf(live, object);

function otherWritersOf(live: Live<Kind>, { kind, type = (live as Live<'Secret'>).type }: Manifest): string[] {
  // Only the control plane fills a token, and one that is left behind never expires.
  if (type === TOKEN_TYPE) return [];
  return (live.metadata.managedFields ?? [])
    .filter(({ manager = '' }) => manager !== 'fleetmend' && !manager.startsWith('openshift'))
    .filter(
      ({ operation, fieldsV1 = {} }) =>
        operation === 'Apply' ||
        // An annotation can give an account a cloud identity.
        (kind === 'ServiceAccount' && fieldsV1['f:metadata']?.['f:annotations']) ||
        Object.keys(fieldsV1).some((field) => !ANYONES_FIELDS.includes(field)),
    )
    .map(({ manager }) => plain(manager));
}

async function createObject(step: CreateStep, context: StepContext): Promise<void> {
  const { kube, incident, run } = context;
  const ref = refOf(step.object);
  const isDone = (live: Live<Kind> | undefined): boolean => {
    if (!live || isBeingCollected(live, step.doomedOwners)) return false;
    if (madeByRun(live, context) || isLeftFromEarlier(live, step)) return true;
    throw new Refusal(`Someone else created ${describeRef(ref)} first. Theirs is kept.`);
  };
  if (isDone(await kube.get(ref))) return;

  const { data, marks, note } = step.data ? await produce(step.data, step.object, kube) : {};
  const labels = { ...marks?.labels, ...step.object.metadata.labels };
  const annotations = {
    ...marks?.annotations,
    ...step.object.metadata.annotations,
    ...(ref.kind === 'Secret' && MAY_BE_TAKEN_OVER),
    [INCIDENT_ANNOTATION]: incident,
    [RUN_ANNOTATION]: run,
  };
  if (note) await context.saveState({ note });
  const madeFor = ref.kind === 'ServiceAccount' && (await recordUsersOf(kube, ref));
  if (madeFor) await context.saveState({ madeFor });
  const object = { ...step.object, metadata: { ...step.object.metadata, labels, annotations }, data };
  // A refused create is charged to the quota for some seconds, so a race must leave room for everyone else.
  const attempts = step.doomedOwners ? Math.min(RACE_ATTEMPTS, (await secretHeadroom(kube, ref.namespace)) / 2) : 1;
  for (let attempt = 0; attempt < Math.max(1, attempts); attempt++) {
    await context.checkConsent();
    try {
      await kube.create(object);
      return;
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      if (isDone(await kube.get(ref))) return;
    }
  }
  throw new Error(`Another writer keeps creating ${describeRef(ref)} first.`);
}

async function checkDependents(context: StepContext, ref: Ref, metadata: Metadata): Promise<void> {
  const owned = await dependentsOf(context.kube, metadata);
  if (owned.length > 0) throw new Refusal(`${describeRef(ref)} is left in place: it owns ${some(owned)}.`);
  const tokens = ref.kind === 'ServiceAccount' ? await tokenSecretsOf(context.kube, metadata) : [];
  if (tokens.length > 0)
    throw new Refusal(`${describeRef(ref)} is left in place: Kubernetes would delete ${some(tokens)} with it.`);
  await waitForNewKinds(context, metadata);
}

/** The original of a stand-in looks unused, so someone may have deleted it. The copy then has the only values. */
async function checkOriginal(step: CreateStep, { kube }: StepContext): Promise<void> {
  if (step.data?.from !== 'copy' || !isStandIn(step) || (await kube.get(step.data.secret))) return;
  throw new Refusal(
    `${describeRef(refOf(step.object))} is left in place: its original, ${step.data.secret.name}, is gone, so its values would be lost.`,
  );
}

export const create: StepKind<CreateStep> = {
  schema,
  ref: ({ object }) => refOf(object),
  unhashed: ['doomedOwners'],

  describe({ object, data }) {
    const { rules, subjects, type } = object as { rules?: V1PolicyRule[]; subjects?: Ref[]; type?: string };
    const details = [
      type && type !== 'Opaque' && `of type ${type}`,
      data && `holding ${describeData(data)}`,
      rules && `allowing ${rules.map(describeRule).join('; ')}`,
      subjects && `for ${subjects.map(describeRef).join(', ')}`,
    ];
    return [`Create ${describeRef(refOf(object))}`, ...details.filter(Boolean)].join(' ');
  },

  difference: (step) => ({
    before: 'Does not exist',
    after: create.describe(step).replace(`Create ${describeRef(refOf(step.object))}`, 'Created'),
  }),

  reads: ({ data }) => (data?.from === 'copy' ? [data.secret] : data?.from === 'token' ? [data.account] : []),
  // A Secret that is made to hold an account's token is the same thing whichever repair makes it.
  alsoNeedsRepairs: ({ object }) => (object.type === TOKEN_TYPE ? ['token'] : []),
  grants: ({ object: { metadata, rules } }) => (rules ? [{ namespace: metadata.namespace, rules }] : []),
  supplies: (step) => (step.object.kind === 'Secret' ? step : undefined),
  whyNoUndo: ({ data }) =>
    data?.from === 'helm' ? 'The Secret belongs to its Helm release again, so there is nothing to undo.' : undefined,
  // The rules can be large, and the plan's checks repeat them.
  forUndoOnly: (step) => ({ ...step, object: { ...step.object, rules: undefined } }),

  redact(step, isOwnNamespace) {
    const { object, data } = step;
    const { kind, ...metadata } = ELSEWHERE;
    // A denial that names no scope is granted wherever the account already works.
    if (object.metadata.namespace && !isOwnNamespace(object.metadata.namespace))
      return { op: 'create', object: { apiVersion: object.apiVersion, kind: object.kind, metadata } };
    const isCopiedFromOther = data?.from === 'copy' && !isOwnNamespace(data.secret.namespace ?? '');
    return isCopiedFromOther ? { ...step, data: { ...data, secret: ELSEWHERE } } : step;
  },

  // Whether a role grants more than its writer holds shows only in a write.
  isRehearsedWhole: ({ object }) => Boolean(object.rules),

  async rehearse({ object }, kube) {
    const { subjects } = object as Manifest & { subjects?: Ref[] };
    // Its role has been rehearsed in that namespace.
    if (subjects?.every(({ namespace }) => namespace === object.metadata.namespace)) return;
    // The other types are not valid without their values.
    await kube.create(object.type === TOKEN_TYPE ? object : { ...object, type: undefined }, { dryRun: true });
  },

  rights({ object, data }) {
    const { kind, apiVersion, metadata } = object;
    const apiGroup = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
    const { namespace } = metadata;
    const isPatchedLater = data && (isAdoptable(metadata) || isStandIn({ object, data }));
    const verbs = ['create', 'delete', ...(isPatchedLater ? ['patch'] : [])];
    const rights = verbs.map((verb) => ({ verb, apiGroup, resource: resourceOf(kind), namespace }));
    if (data?.from !== 'token') return rights;
    return [...rights, { verb: 'create', resource: 'serviceaccounts', subresource: 'token', namespace }];
  },

  async apply(step, context) {
    await createObject(step, context);
    if (step.data && isAdoptable(step.object.metadata)) await disownData(context.kube, refOf(step.object));
  },

  async hasWritten({ object }, context) {
    const live = await context.kube.get(refOf(object));
    return live !== undefined && madeByRun(live, context);
  },

  isInPlace: ({ object }, live) =>
    isOwn(live.metadata) && hasContentOf(live, object) && otherWritersOf(live, object).length === 0,

  isAdopted: ({ object }, { metadata }, { kube }) => isAdopted(kube, refOf(object), metadata),

  canBeRetired: (step) =>
    step.object.kind === 'ServiceAccount' ||
    isStandIn(step) ||
    (step.object.type === TOKEN_TYPE && isListedToken(step.object.metadata.name)),

  whyStillNeeded({ object, data }, { kube, state }) {
    const { namespace, name, annotations = {} } = object.metadata;
    if (object.kind === 'ServiceAccount') return whyAccountNeeded(kube, refOf(object), state.madeFor);
    if (data?.from === 'copy') return whyStandInNeeded(kube, secretRef(namespace, name), data.secret);
    // A run that is known only in outline lacks the annotation, but the token is named after its account.
    const account = annotations[ACCOUNT_ANNOTATION] ?? name.slice(0, name.lastIndexOf('-fleetmend-token'));
    return whyTokenNeeded(kube, { kind: 'ServiceAccount', namespace, name: account }, name);
  },

  async revert(step, context) {
    const { object } = step;
    const ref = refOf(object);
    const live = await context.kube.get(ref);
    if (!live) return;
    // It has the incident's marks too, and no step creates one.
    if (live.metadata.labels?.[BACKUP_LABEL])
      throw new Refusal(`${describeRef(ref)} is left in place: it is a backup.`);
    // An undo also covers what a run took over from an earlier one, which may be forgotten by now.
    const isIncidents = live.metadata.annotations?.[INCIDENT_ANNOTATION] === context.incident;
    if (!madeByRun(live, context) && !(context.isUndo && isIncidents)) {
      if (!context.isUndo || !isOwn(live.metadata)) return;
      throw new Refusal(`${describeRef(ref)} is left in place: it no longer says that this incident made it.`);
    }
    const writers = otherWritersOf(live, object);
    if (await isAdopted(context.kube, ref, live.metadata)) {
      const owner = isAdoptable(live.metadata) ? 'its Helm release' : writers.length > 0 ? some(writers) : 'its owner';
      throw new Adopted(`${describeRef(ref)} is left in place: ${owner} has taken it over.`);
    }
    if (writers.length > 0) throw new Refusal(`${describeRef(ref)} is left in place: ${some(writers)} has changed it.`);
    await checkOriginal(step, context);
    if (ref.kind === 'Secret' || ref.kind === 'ServiceAccount') await checkDependents(context, ref, live.metadata);
    await removeUnchanged(context.kube, ref, live.metadata).catch((error) => {
      // An undo waits for it. A run that has failed ends now, so that people hear why it failed.
      throw error instanceof CollectorIsLate && !context.isUndo ? new Refusal(error.message) : error;
    });
  },

  outline: {
    schema: outlineSchema,
    of: ({ op, object }) => ({ op, ref: refOf(object) }),
    toStep: ({ op, ref: { kind, ...metadata } }: z.infer<typeof outlineSchema>) => ({
      op,
      object: { apiVersion: API_VERSIONS[kind], kind, metadata },
    }),
  },

  // The undo itself deletes only what names this run or its incident.
  async prove({ object }, _, { kube, repair }) {
    const ref = refOf(object);
    if (!(CREATED_BY[ref.kind] ?? ['rbac']).includes(repair)) throw notOurs(ref);
    const live = await kube.get(ref);
    if (live && !isOwn(live.metadata)) throw notOurs(ref);
    object.type = live && 'type' in live ? live.type : undefined;
    return { isThere: live !== undefined };
  },
};
