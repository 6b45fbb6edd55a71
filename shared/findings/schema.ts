import * as z from 'zod';
import { MAX_FINDINGS_PER_BATCH, MAX_PHRASE_LENGTH, MAX_PROBLEM_LENGTH, MAX_RULES_LENGTH, MAX_SOURCES } from './limits';
import { FIELD_FORMS } from './names';
import { PURPOSES, VALUE_FLAW_NAMES } from './value-flaws';

const field = (form: keyof typeof FIELD_FORMS): z.ZodString => z.string().regex(FIELD_FORMS[form]);
const printable = (max: number): z.ZodString =>
  z
    .string()
    .max(max)
    .regex(/^[ -~]*$/);

const name = field('name');
const namespace = field('namespace').optional();
/** Set when the Secret is wanted for pulling images. */
const usage = z.literal('pull').optional();

/** The tool whose wording this is, such as `helm` or `kubectl`. */
const deployer = name.optional();

const owner = z.object({
  apiVersion: field('apiVersion'),
  kind: field('kind'),
  name: field('objectName'),
  uid: field('uid'),
});

const words = z.array(field('ruleWord'));
const ruleSchema = z.object({
  verbs: words,
  apiGroups: words.optional(),
  resources: words.optional(),
  resourceNames: words.optional(),
  nonResourceURLs: words.optional(),
});

/** What a source showed. These fields are an allow-list: any other is dropped. */
export const factSchema = z.discriminatedUnion('kind', [
  z
    .object({
      kind: z.literal('rbac-denied'),
      /** Absent when the client names none. It is then its own, and the scope is not known either. */
      serviceAccount: field('serviceAccount').optional(),
      verb: field('verb'),
      apiGroup: field('apiGroup').optional(),
      resource: field('resource').optional(),
      subresource: field('subresource').optional(),
      name: field('objectName').optional(),
      /** Absent at cluster scope. */
      namespace,
      nonResourceURL: field('nonResourceURL').optional(),
      deployer,
    })
    .refine((denial) => (denial.nonResourceURL ? !denial.resource && !denial.namespace : denial.resource)),
  z.object({
    kind: z.literal('rbac-escalation-denied'),
    serviceAccount: field('serviceAccount'),
    /** The rights that it does not hold. */
    rules: z
      .array(ruleSchema)
      .refine((rules) => JSON.stringify(rules).length <= MAX_RULES_LENGTH)
      .optional(),
    /** Where it tried to grant them. With neither, that is not known. */
    namespace,
    clusterWide: z.literal(true).optional(),
  }),
  z.object({
    kind: z.literal('finalizers-denied'),
    /** What the client was reconciling, if its log says. */
    ownerGroup: field('apiGroup').optional(),
    ownerKind: field('kind').optional(),
  }),
  z.object({
    kind: z.literal('token-missing'),
    /** The account's name. */
    name: name.optional(),
    namespace,
    /** The token Secret concerned, where one is known. */
    secret: name.optional(),
    /** Set when state showed the fault, and no client asked for the token. */
    cause: z.enum(['annotated', 'deleted', 'unfilled', 'invalidated', 'refused']).optional(),
  }),
  z.object({
    kind: z.literal('secret-type-mismatch'),
    name,
    namespace,
    /** Set when the text gives the namespace of something near the Secret, such as its Helm release. */
    namespaceGuessed: z.literal(true).optional(),
    /** Absent when a client says only that the type cannot change. */
    wantedType: field('secretType').optional(),
    usage,
    deployer,
    /** The name of the Helm release. */
    release: name.optional(),
  }),
  z.object({ kind: z.literal('secret-missing'), name, namespace, usage }),
  z.object({ kind: z.literal('secret-key-missing'), name: name.optional(), namespace, key: field('key') }),
  z.object({ kind: z.literal('serviceaccount-missing'), name, namespace }),
  z.object({
    kind: z.literal('producer-failed'),
    /** Its kind, such as ExternalSecret. */
    producer: field('kind'),
    /** The Secret that it should make. */
    name: name.optional(),
    namespace,
  }),
  // The engine works this out from a producer that fails. `supplier` is the kind of a store or an issuer.
  z.object({ kind: z.literal('supplier-failed'), supplier: field('kind'), name, namespace }),
  z.object({ kind: z.literal('pull-refused'), registry: field('registry').optional() }),
  // Only a scan finds these three.
  z.object({ kind: z.literal('credential-expiring'), name, namespace, key: field('key') }),
  z.object({
    kind: z.literal('binding-dangling'),
    name: field('objectName'),
    /** Absent for a ClusterRoleBinding. */
    namespace,
    /** The subject that is missing. Absent if the role is. */
    serviceAccount: field('serviceAccount').optional(),
  }),
  z.object({
    kind: z.literal('owner-elsewhere'),
    objectKind: field('kind'),
    name: field('objectName'),
    namespace,
    owner,
    ownerNamespace: field('namespace'),
  }),
  z.object({
    kind: z.literal('webhook-untrusted'),
    name: name.optional(),
    /** Its Service's host, if the report gives that. */
    host: name.optional(),
    /** The engine sets this if several Services have a webhook of this name. */
    isOneOfSeveral: z.literal(true).optional(),
  }),
  z.object({
    kind: z.literal('token-rejected'),
    /** Whose token it is, if not the reporter's. */
    holder: z.enum(['network-plugin', 'unknown']).optional(),
    /** For a network plugin, once the engine has looked up the pod's node. */
    node: name.optional(),
  }),
  z.object({ kind: z.literal('token-not-mounted') }),
  z.object({ kind: z.literal('identity-refused'), provider: z.enum(['aws', 'azure', 'google', 'vault']) }),
  z.object({ kind: z.literal('scc-denied') }),
  z.object({ kind: z.literal('denied-without-detail') }),
  z.object({ kind: z.literal('reference-not-permitted') }),
  z.object({ kind: z.literal('secret-provider-class-missing'), name, namespace }),
  // These four are symptoms. Each is a fault only if live state shows a flaw that fits it.
  z.object({ kind: z.literal('password-refused') }),
  z.object({
    kind: z.literal('secret-value-malformed'),
    /** What the client could not make of the value. */
    problem: z.enum(['header', 'url', 'base64', 'pem', 'json', 'empty']).optional(),
    /** The environment variable that it names. */
    variable: field('key').optional(),
  }),
  z.object({
    kind: z.literal('key-pair-mismatch'),
    /** The Secret, if the client names it. */
    name: name.optional(),
    namespace,
  }),
  z.object({
    kind: z.literal('workload-failing'),
    /** What its log shows, in words that any program might print. Absent if the pod fails and shows none of these. */
    sign: z.enum(['unauthorized', 'forbidden', 'certificate']).optional(),
    /** A file that it could not find. The forwarder sends only one that would be in a Secret's folder. */
    file: field('file').optional(),
  }),
  // The engine works these two out from a symptom.
  z.object({
    kind: z.literal('secret-value-flawed'),
    name,
    namespace,
    key: field('key'),
    flaw: z.enum(VALUE_FLAW_NAMES),
    /** Set if other values have a flaw that would give the same symptom. */
    isOneOfSeveral: z.literal(true).optional(),
  }),
  z.object({
    kind: z.literal('secret-value-outdated'),
    name,
    namespace,
    /** What kind of credential was refused. Absent if any of its values may be meant. */
    purpose: z.enum(PURPOSES).optional(),
  }),
  z.object({
    kind: z.literal('helm-ownership'),
    objectKind: field('kind').optional(),
    name: field('objectName').optional(),
    /** Absent for a cluster-scoped object. */
    namespace,
    /** The release that wants it, where Helm says. */
    release: name.optional(),
    releaseNamespace: namespace,
  }),
  z.object({
    kind: z.literal('owner-ref-invalid'),
    owner,
    /** Where the collector looked for the owner. */
    namespace,
  }),
]);

/** Where a fact was seen. The forwarder takes this from the API server, never from the text. */
export const originSchema = z.object({
  /** `logs` are followed because someone chose them. `pods` are the logs and termination messages of any other pod. */
  source: z.enum(['events', 'secrets', 'serviceaccounts', 'logs', 'pods', 'status', 'audit', 'scan']),
  /** For an Event, the namespace that it is stored in. Absent for a cluster-scoped object. */
  namespace,
  kind: field('kind').optional(),
  name: field('objectName').optional(),
  /** Of the kind, if that is a custom one. Several products have a kind named Application. */
  apiGroup: field('apiGroup').optional(),
  /** For a log, the account that the pod runs as. For the audit log, the one that authenticated. */
  serviceAccount: name.optional(),
  /** For a log, the pod's workload and the container that wrote it. */
  workload: z.object({ kind: field('kind'), name: field('objectName') }).optional(),
  container: name.optional(),
  /**
   * For a symptom, the pod's Secrets whose last write changed only labels or annotations. A Secret's own metadata cannot show that.
   * `at` is when that write was, and `valuesAt` is the last write before it that may have changed a value.
   */
  relabelled: z
    .array(z.object({ name, at: z.int(), valuesAt: z.int() }))
    .max(20)
    .optional(),
});

export const findingSchema = z.object({
  /** Names one running total, so that a resend counts once. */
  series: z.string().regex(/^[\w-]{1,40}$/),
  total: z.int().min(1).max(1e12),
  fact: factSchema,
  origin: originSchema,
  /** The words that matched, never the line around them. */
  phrase: printable(MAX_PHRASE_LENGTH).optional(),
  /** Set if some of its names look like credentials, and the forwarder has found those names in the cluster. */
  namesChecked: z.literal(true).optional(),
});

export const sourceStatusSchema = z.object({
  name: printable(200),
  state: z.enum(['syncing', 'ok', 'blind', 'capped']),
  problem: printable(MAX_PROBLEM_LENGTH).optional(),
});

export const knownSources = (sources: unknown[]): SourceStatus[] =>
  sources.flatMap((source) => sourceStatusSchema.safeParse(source).data ?? []);

const heartbeatSchema = z.object({
  intervalSeconds: z.int().min(1).max(3600),
  version: printable(60).optional(),
  /** A source in a state that only a newer version knows is passed over. */
  sources: z.array(z.unknown()).max(MAX_SOURCES).transform(knownSources),
  /** When it last saw a TLS Secret come or change, so that the back end looks at expiry again. */
  certificatesChangedAt: z.int().optional(),
  /** Sightings that this forwarder process had no room for, as a running total. */
  dropped: z.int().min(0),
});

/** Findings are parsed one by one, so that a bad or newer one does not sink the rest. */
export const batchSchema = z.object({
  version: z.literal(1),
  findings: z.array(z.unknown()).max(MAX_FINDINGS_PER_BATCH),
  heartbeat: heartbeatSchema.optional(),
  /** Of the kube-system namespace in the forwarder's cluster. An older forwarder does not say. */
  clusterUid: z.string().regex(FIELD_FORMS.uid).optional(),
});

export const receiptSchema = z.object({
  accepted: z.int(),
  /** Malformed, or of a kind that this version does not know. */
  skipped: z.int(),
  /** Series that were over a limit or met a passing error. The forwarder sends them again later. */
  deferred: z.array(z.string()),
});

export type Fact = z.infer<typeof factSchema>;
export type FactOf<K extends Fact['kind']> = Extract<Fact, { kind: K }>;
export type Origin = z.infer<typeof originSchema>;
export type Finding = z.infer<typeof findingSchema>;
export type SourceStatus = z.infer<typeof sourceStatusSchema>;
export type Heartbeat = z.infer<typeof heartbeatSchema>;
export type Batch = z.infer<typeof batchSchema>;
export type Receipt = z.infer<typeof receiptSchema>;
