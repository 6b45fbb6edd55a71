import { CLUED_FAILURES } from './clued-failures';
import { CREDENTIAL_FAILURES } from './credential-failures';
import { DENIALS } from './denials';
import { LABEL, SUBDOMAIN, TLS_TYPE, TOKEN_TYPE } from './names';
import { type Groups, listed, type Recogniser } from './patterns';
import type { Fact, FactOf } from './schema';

const r = String.raw;
const noToken = ({ name, namespace }: Groups): Fact[] => [{ kind: 'token-missing', name, namespace }];
const noSecret = ({ name = '', namespace }: Groups): Fact[] => [{ kind: 'secret-missing', name, namespace }];
const noAccount = ({ name = '', namespace }: Groups): Fact[] => [{ kind: 'serviceaccount-missing', name, namespace }];
const noKeys = ({ name, namespace, key, keys }: Groups): Fact[] =>
  listed(key ?? keys).map((each) => ({ kind: 'secret-key-missing', name, namespace, key: each }));
const wrongTypeWith =
  (details: Pick<FactOf<'secret-type-mismatch'>, 'deployer' | 'namespaceGuessed'>) =>
  ({ name = '', namespace, type = '', release }: Groups): Fact[] => [
    { kind: 'secret-type-mismatch', name, namespace, wantedType: type || 'Opaque', ...details, release },
  ];
const wrongType = wrongTypeWith({});

const TOKEN = r`(?:(?:an?|any|the|one|valid|associated|API|auth|bearer|default|specific|service[ -]?account) ){0,3}(?:token|secret)s?(?: (?:token|secret|reference|name|list)s?)?(?: (?:of|with) type {q}${TOKEN_TYPE}{q})?(?![\w-]|[ ](?:access|permission|creator|read|writ|file|path|volume|annotation|label))`;
/** How Go prints a whole object. */
const DUMPED_ACCOUNT = r`&ServiceAccount\{ObjectMeta:\{(?<name>${SUBDOMAIN}) (?<namespace>${LABEL})(?= )`;
const OF_ACCOUNT = `(?:for|in|to|with|on|of|from|by) (?:the )?(?:{sa}(?:: ${DUMPED_ACCOUNT}|:? {ref}{in}?|(?! (?:key|file|json)))|{ref} {sa}{in}?)`;
const IMMUTABLE_TYPE = r`is invalid: (?:(?:\[|\* )(?:(?<gap>(?:(?!is invalid)[\s\S]){1,300}?)(?:,| \*) )??)?type: Invalid value: (?:\w{1,10}\.SecretType\()?(?:{type}|["']{2,4})\)?: field is immutable`;
const SAME_NAME = r`["']{1,2}\k<name>{q}`;
const SAME_IS_IMMUTABLE = `Secret ${SAME_NAME} ${IMMUTABLE_TYPE}`;
const PATH = r`{q}(?<namespace>${LABEL})/(?<name>${SUBDOMAIN})(?![\w/-]|\.\w){q}`;
const HELM_REFUSED = `(?:cannot patch {q}${SUBDOMAIN}{q} with kind Secret|failed to replace object): {secret} {ref} ${IMMUTABLE_TYPE}`;
const OTHER_STORE = 'vault|keyvault|secrets? ?manager|aws|gcp|azure|keychain|keyring';
const NOT_ELSEWHERE = r`(?!{q}(?:: (?:${OTHER_STORE}) | (?:in|at|on) (?:(?!namespace)\S{1,20} ){0,2}?(?:${OTHER_STORE}|path|cache|environment|scope|file)(?![\w-]| namespace)))`;
const NOT_ON_DISK = '(?! (?:at|(?:in|under) {q}/))';
/** A wait that timed out is how a missing token usually shows, so only these causes rule one out. */
const API_ANSWERED = '(?![^:]{0,200}: .{0,160}(?:is forbidden|refused|unauthorized|deadline|i/o timeout))';
const NO_OTHER_CAUSE = '(?!.{0,200}(?:forbidden|timed out|timeout|deadline|refused|unauthorized|vault))';
const WRONG = '(?:wrong|invalid|unexpected|incorrect)';
const EXPECTED = r`\(?(?:but )?(?:expected|expecting|want|wanted|should be|must be)(?: type)?:? {type}`;
/** A key that cannot be taken for an English word. */
const FILE_KEY = r`[\w-]{0,60}\.[\w.-]{0,60}\w`;
const KEY =
  '(?:the |an? |any )?(?:required |expected |data ){0,2}(?:(?:key|field|entry)(?: named)?:? {key}|{key} (?:key|field|entry)(?![a-z]))';

/** Where two rows match the same words, the earlier one wins. */
export const RECOGNISERS: Recogniser[] = [
  ...DENIALS,
  ...CREDENTIAL_FAILURES,
  {
    // Only live state can tell which it is.
    id: 'secret-absent-or-mistyped',
    example: "TLS secret web is invalid: secret doesn't exist or of an unsupported type",
    wording: `(?:Configuration for (?<namespace>${LABEL})/{gap})?(?:(?<tls>TLS) secret {ref} is invalid|get the secret {ref} for \\w{1,20} ${SUBDOMAIN}): secret doesn'{1,2}t exist or of an unsupported type`,
    facts: (groups) => [
      ...noSecret(groups),
      ...(groups.namespace && groups.tls ? wrongType({ ...groups, type: TLS_TYPE }) : []),
    ],
  },
  {
    id: 'type-immutable-unstated',
    example: '"request":"shop/web","error":"Cannot change secret type. Secret type is immutable"',
    wording: `request{q}[=:] ?${PATH}{gap}Cannot change secret type`,
    facts: ({ name = '', namespace }) => [{ kind: 'secret-type-mismatch', name, namespace }],
  },
  {
    id: 'owner-in-other-namespace',
    example: 'ownerRef [v1/ConfigMap, namespace: shop, name: a, uid: 0a-1] does not exist in namespace "shop"',
    wording: r`ownerRef \[(?<apiVersion>(?:[a-z0-9.-]{1,253}/)?v\w{1,30})/(?<kind>\w{1,63}), namespace: (?:${LABEL})?, name: (?<owner>[\w.:@-]{1,253}), uid: (?<uid>[0-9a-f-]{1,36})\] does not exist in namespace (?:{namespace}|{q})`,
    facts: ({ apiVersion = '', kind = '', owner: name = '', uid = '', namespace }) => [
      { kind: 'owner-ref-invalid', owner: { apiVersion, kind, name, uid }, namespace },
    ],
  },
  {
    // Helm's server-side apply, and Rancher.
    id: 'type-immutable-with-kind',
    example:
      'server-side apply failed for object shop/web /v1, Kind=Secret: Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: `(?<= )${PATH} /v1, Kind=Secret{gap}${SAME_IS_IMMUTABLE}`,
    facts: wrongType,
  },
  {
    id: 'type-immutable-kubectl-placed',
    example:
      'Name: "web", Namespace: "shop" for: "a.yaml": error when patching "a.yaml": Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: `Name: {ref}, Namespace: {namespace}{gap}${SAME_IS_IMMUTABLE}`,
    facts: wrongType,
  },
  {
    // Config Sync.
    id: 'type-immutable-after-kind',
    example:
      'KNV2009: failed to apply Secret, shop/web: Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: `{secret}, ${PATH}{gap}${SAME_IS_IMMUTABLE}`,
    facts: wrongType,
  },
  {
    // Unlike {ref}, this takes a name that is also an English word, such as "credentials".
    id: 'type-immutable-with-flag',
    example:
      'Failed to update Secret/web -n shop: Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: `{secret}/(?<name>${SUBDOMAIN}) -n {namespace}{gap}${SAME_IS_IMMUTABLE}`,
    facts: wrongType,
  },
  {
    id: 'type-immutable-kapp',
    example:
      'Updating resource secret/web (v1) namespace: shop: API server says: Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: r`{secret}/(?<name>${SUBDOMAIN}) \(v1\) namespace: {namespace}{gap}${SAME_IS_IMMUTABLE}`,
    facts: wrongType,
  },
  {
    // A chart may put a Secret outside its release's namespace.
    id: 'type-immutable-helm-release',
    example:
      'upgrade failed for release shop/site with chart site@1.0.0: cannot patch "web" with kind Secret: Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: `for release (?<namespace>${LABEL})/(?<release>${SUBDOMAIN}) with chart(?<gap>.{0,800}?)${HELM_REFUSED}`,
    facts: wrongTypeWith({ deployer: 'helm', namespaceGuessed: true }),
  },
  {
    id: 'type-immutable-helm',
    example:
      'UPGRADE FAILED: cannot patch "web" with kind Secret: Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: HELM_REFUSED,
    facts: wrongTypeWith({ deployer: 'helm' }),
  },
  {
    id: 'type-immutable-placed',
    example:
      'Secret/shop/web dry-run failed (Invalid): Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: `{secret}[/ ]{ref}{in}?{gap}${SAME_IS_IMMUTABLE}`,
    facts: wrongType,
  },
  {
    // Any other tool that gives a path with the Secret's name in it. That could be a folder, or another kind of object.
    id: 'type-immutable-near-path',
    example:
      'resource "shop/web" was not updated: Secret "web" is invalid: type: Invalid value: "kubernetes.io/tls": field is immutable',
    wording: r`(?<![\w./-])${PATH}{gap}${SAME_IS_IMMUTABLE}`,
    facts: wrongTypeWith({ namespaceGuessed: true }),
  },
  {
    // Argo CD uses these words too.
    id: 'type-immutable-kubectl',
    example:
      'The Secret "web" is invalid: [data[a]: Required value, type: Invalid value: "kubernetes.io/tls": field is immutable]',
    wording: r`(?:(?:error when (?:patching|replacing)|\bfor:) ["']{1,2}(?<gap>[^"']{1,200})["']{1,2}:|(?<!\w )\bThe|failed to apply, reason:) {secret} {ref} ${IMMUTABLE_TYPE}`,
    facts: wrongTypeWith({ deployer: 'kubectl' }),
  },
  {
    id: 'type-immutable',
    example: 'Secret "web" is invalid: type: Invalid value: "": field is immutable',
    wording: `{secret} {ref} ${IMMUTABLE_TYPE}`,
    facts: wrongType,
  },
  {
    id: 'type-required',
    example: 'secret shop/web must be of type kubernetes.io/tls',
    wording: `(?:{secret} {ref}{in}?|(?<= ){ref} is invalid: \\w{1,10} secret) (?:must|should|is not|to)(?: be)? (?:of|have) (?:the )?type {type}`,
    facts: wrongType,
  },
  {
    id: 'type-unexpected',
    example: 'secret "web" has wrong type "Opaque", expected "kubernetes.io/tls"',
    wording: r`{secret} {ref}{in}? (?:has|is of) (?:an? |the )?(?:${WRONG} )?type:?(?: {q}[\w./-]{1,253}{q})?[,;:]? ${EXPECTED}`,
    facts: wrongType,
  },
  {
    id: 'type-expected',
    example: 'wrong type for secret shop/web: want kubernetes.io/tls',
    wording: r`(?:${WRONG} type (?:for|of) {secret} {ref}{in}?[,;:]|{secret} {ref}{in}?:(?= \w{1,9} type (?:\W{0,2}kubernetes|\W{0,2}Opaque))) ${EXPECTED}`,
    facts: wrongType,
  },
  {
    id: 'token-none-dotted',
    example: 'service account robot.ops does not have a token secret associated with it',
    wording: r`{sa} (?<name>${LABEL})\.(?<namespace>${LABEL}) does not have a token secret associated`,
    facts: noToken,
  },
  {
    id: 'token-none',
    example: 'service account [ops/robot] does not have any token secrets',
    wording: r`(?:\b(?<name>default) {sa}|{sa}(?::? {ref}{in}?)?) (?:{lacks}|(?:must|should) have at least) ${TOKEN}(?:{gap}\bsa={ref})?`,
    facts: noToken,
  },
  {
    id: 'token-not-found-for',
    example: 'no secrets found for service account robot in namespace ops',
    wording: r`\b(?:no|{cannot} (?:find|locate|discover)${API_ANSWERED}|timed out waiting for) ${TOKEN}(?: (?:was|were|is|are))?(?: (?:found|assigned|bound|associated|attached|linked|referenced|listed|available|present|defined|exists?)){0,2} ${OF_ACCOUNT}`,
    facts: noToken,
  },
  {
    id: 'token-not-found-for-name',
    example: 'cannot locate a service account token secret for ops/robot',
    wording: r`\b(?:no|{cannot} (?:find|locate)${API_ANSWERED}) (?:an? |any |the )?(?:{sa} (?:token secret|token|secret)s?(?: found)? for|(?:token )?secrets?(?: found)? for sa) {ref}{in}?(?![ ]\w)`,
    facts: noToken,
  },
  {
    id: 'token-never-came',
    example: 'cannot fetch the token of service account ops/robot: timed out waiting for the condition',
    wording: r`{cannot} (?:get|fetch|retrieve|obtain) (?:${TOKEN} ${OF_ACCOUNT}|(?:the )?{sa} (?:token secret|token|secret)(?<gap> (?:from|in|for) [\w ./-]{1,80})?)(?::|, error:) (?:timed out waiting for the condition|secret not found)`,
    facts: noToken,
  },
  {
    id: 'token-absent-from',
    example: 'token for service account "robot" not found',
    wording: r`(?:token|secret)s?(?: list)?(?: (?:of|with) type {q}${TOKEN_TYPE}{q})? (?:{absent} ${OF_ACCOUNT}|${OF_ACCOUNT} (?:{absent}|(?:is )?not ready|is empty))`,
    facts: noToken,
  },
  {
    id: 'token-count-zero',
    example: 'wrong number of secrets (0) in serviceaccount ops/robot',
    wording: r`(?:number of secrets \(0\) ${OF_ACCOUNT}|expected (?:exactly |at least )?(?:1|one) ${TOKEN} ${OF_ACCOUNT},? (?:but )?(?:found|got) (?:0|none)\b)`,
    facts: noToken,
  },
  {
    id: 'token-awaited',
    example: 'Waiting for default secret of "ops/robot" to appear',
    wording: 'Waiting for default secret of {ref} to appear',
    facts: noToken,
  },
  {
    id: 'token-none-in-namespace',
    example: 'reading the serviceaccount secret: no secret found in namespace ops',
    wording: `{sa} secret{gap}no ${TOKEN} found{in}`,
    facts: noToken,
  },
  {
    id: 'token-unnamed',
    example: 'timed out waiting for service account token',
    wording: `(?:wait(?:ing)? for {sa} (?:secret|token): timed out|timed out waiting for (?:the )?{sa} (?:secret|token)|{sa} token secret, but found none|{cannot} find any {sa} tokens|no {sa} (?:token|secret)s?(?: secrets?)? (?:was )?found${NOT_ON_DISK}|{sa} (?:token )?secret not found)`,
    facts: noToken,
  },
  {
    id: 'key-of-variable',
    example: "couldn't find key url in Secret shop/web",
    wording: "couldn't find key {anykey} in Secret {ref}",
    facts: noKeys,
  },
  {
    id: 'key-not-in',
    example: 'key "url" not found in secret "web"',
    wording: `(?:(?:{cannot} find|missing|no) ${KEY}(?: found)?|(?:no|{cannot} find(?: secret)?) data for(?: key:?)? {key}|(?:key|field) {key} (?:{absent}|(?:is )?(?:missing|not present))) (?:in|from) (?:the )?{secret}:? {ref}${NOT_ELSEWHERE}{in}?`,
    facts: noKeys,
  },
  {
    id: 'key-absent-from',
    example: '"url" key not found in secret shop/web',
    wording: r`["']{key} (?:key|field) (?:{absent}|(?:is )?missing) (?:in|from) (?:the )?{secret}:? {ref}{in}?`,
    facts: noKeys,
  },
  {
    id: 'key-placed-absent',
    example: 'key "url" of secret "web" does not exist',
    wording: '(?:key|field) {key} (?:in|of) (?:the )?{secret} {ref}{in}? (?:{absent}|is missing)',
    facts: noKeys,
  },
  {
    id: 'key-lacking',
    example: 'secret web does not contain key url',
    wording: `{secret} {ref}{in}? {lacks} ${KEY}`,
    facts: noKeys,
  },
  {
    id: 'keys-lacking',
    example: 'secret web did not contain ca.crt',
    wording: r`{secret} {ref}{in}? {lacks} (?:the following (?:\w{1,10} ){0,2}(?:entries|keys|fields): )?(?<keys>${FILE_KEY}(?:, ${FILE_KEY}){0,9})(?![\w/-]|\.\w| (?:annotation|label))`,
    facts: noKeys,
  },
  {
    id: 'keys-listed',
    example: 'key(s) [url, user] are missing in Secret web',
    wording: r`key\(s\) \[(?<keys>[\w., "'-]{1,400})\] (?:are|is) missing in {secret} {ref}{in}?`,
    facts: noKeys,
  },
  {
    id: 'key-of-unnamed',
    example: 'no data for "tls.crt" in secret',
    wording: r`(?:no data for|{cannot} find key) {q}(?<key>${FILE_KEY}){q} in (?:the )?{secret}(?!:? ?["']?[a-z0-9]|[\w/-])|{secret}, but it {lacks} an? ["']{key} key`,
    facts: noKeys,
  },
  {
    id: 'key-of-volume',
    example: 'references non-existent secret key: url',
    wording: 'references non-existent secret key(?:: {anykey})?',
    facts: noKeys,
  },
  {
    id: 'pull-secrets-listed',
    example: 'Unable to retrieve some image pull secrets (web, db); attempting',
    wording: r`Unable to retrieve some image pull secrets \((?<names>[a-z0-9., -]{1,400})\)`,
    facts: ({ names }) => listed(names).map((name) => ({ kind: 'secret-missing', name, usage: 'pull' })),
  },
  {
    id: 'secret-absent-placed',
    example: 'Couldn\'t get secret shop/web: secret "web" not found',
    wording: `{secret}[ =/]{ref}{in}?{gap}{secret} ${SAME_NAME} not found`,
    facts: noSecret,
  },
  {
    id: 'secret-absent-with-field',
    example: '"error"="Secret "web" not found" "secret"={"Namespace":"shop","Name":"web"}',
    wording: r`{secret} {ref} not found(?<gap>.{0,400}?)secret{q}[=:] ?\{{q}Namespace{q}: ?{namespace}, ?{q}Name{q}: ?${SAME_NAME}`,
    facts: noSecret,
  },
  {
    id: 'secret-absent',
    example: 'error syncing \'tenant/store\': secrets "web" not found',
    wording: r`(?<!\b(?:in|of) (?:the )?){secret}(?: named| with name)?:? {ref}{in}? (?:{absent}|is missing(?! [\w"'])|is missing(?= in))${NOT_ELSEWHERE}{in}?`,
    // Helm says this of each hook that it deletes before making it.
    facts: (groups, line) =>
      /client\.go:\d{1,5}: .{0,50}\[debug\]|Ignoring delete failure/.test(line) ? [] : noSecret(groups),
  },
  {
    id: 'secret-unfound',
    example: 'could not find secret web in the shop namespace',
    wording: `{cannot} find (?:the |a )?(?:(?:tls|pull|kubernetes|referenced) )?{secret}(?: named| with name)?:? {ref}${NOT_ELSEWHERE}${NO_OTHER_CAUSE}{in}?`,
    facts: noSecret,
  },
  {
    id: 'secret-nonexistent',
    example: 'no secret named web exists in namespace shop',
    wording: `(?:no {secret} named {ref}{in}? (?:was )?(?:found|exists)|references non-?existent {secret} {ref})${NOT_ELSEWHERE}{in}?`,
    facts: noSecret,
  },
  {
    id: 'secret-absent-field',
    example: 'secret not found: shop/web',
    wording: r`{secret} {absent}(?:: (?=["']?${LABEL}/)|{gap}\bsecret(?:_?name)?{q}[=:] ?){ref}`,
    facts: noSecret,
  },
  {
    id: 'certificate-absent',
    example: 'local SSL certificate shop/web was not found',
    wording: `(?:local SSL certificate {ref} was not found|(?:X.509|SSL) certificate{gap}no object matching key {ref} in local store)`,
    facts: noSecret,
  },
  {
    id: 'account-absent-placed',
    example: 'looking up service account ops/robot: serviceaccount "robot" not found',
    wording: `(?:{sa}|find|get) {ref}{in}?: {sa} ${SAME_NAME} not found`,
    facts: noAccount,
  },
  {
    id: 'account-absent',
    example: 'ServiceAccount "robot" not found',
    wording: '{sa}:? {ref}{in}? {absent}{in}?',
    facts: noAccount,
  },
  {
    id: 'account-unfound',
    example: 'unable to find service account robot in namespace ops',
    wording: `{cannot} find (?:the )?{sa}:? {ref}${NO_OTHER_CAUSE}{in}?`,
    facts: noAccount,
  },
  ...CLUED_FAILURES,
];
