import { isPullType, TLS_TYPE, TOKEN_TYPE } from '../../findings/names';
import { workloadOf } from '../../findings/pods';
import { type Binding, roleRefOf, toBinding } from '../clues/bindings';
import { lastWriteOf, ownerOf } from '../clues/ownership';
import type { RolesAndBindings } from '../graph/api-readers';
import { type AnyObject, as } from '../graph/references';
import type { Ref } from '../kube';
import { keyOf } from '../scan/inventory';
import type { Outline } from '../scan/outline';
import type { User } from './credential';
import { BOOTSTRAP_TYPE, type Dated, datesOfBundles, datesOfSecret } from './dates';
import { mentionsIn } from './mentions';
import { Holders } from './stale';

const HAS_BUNDLE = /WebhookConfiguration$|^APIService$/;
/** Tools find their Secrets by these labels and annotations, or copy those that have them. */
const TOOL_MARK =
  /^(?:argocd\.argoproj\.io\/secret-type|sealedsecrets\.bitnami\.com\/sealed-secrets-key|cluster\.x-k8s\.io\/cluster-name|istio\/multiCluster|kubed\.appscode\.com\/sync|jenkins\.io\/credentials-type|konghq\.com\/credential|cert-manager\.io\/allow-direct-injection|tekton\.dev\/.+|reflector\..+\/reflection-allowed|replicator\..+\/(?:replicate-to.*|replication-allowed))$/;

/** What is kept of a Secret, or of an object with a CA bundle, beside its outline. */
export interface Noted {
  outline: Outline;
  dates: Dated[];
  owner?: string;
  isMarked?: boolean;
  writtenAt: number;
}

/** A type that Kubernetes does not define belongs to the tool that does. */
const isToolsType = (type = 'Opaque'): boolean =>
  type === BOOTSTRAP_TYPE ||
  !(['Opaque', 'generic', TLS_TYPE, TOKEN_TYPE].includes(type) || isPullType(type) || type.endsWith('-auth'));

/** Takes from each object, as a scan reads it, what the list of credentials needs. It keeps no value of a Secret. */
export class Notes {
  readonly credentials: Noted[] = [];
  readonly holders = new Holders();
  readonly rbac: RolesAndBindings = { bindings: [], roles: [] };
  /** As `plural.group`. */
  readonly definedKinds: string[] = [];
  /** By Secret or account, and then by user. */
  readonly #users = new Map<string, Map<string, User>>();
  /** By `namespace/name`: one object that mentions it. */
  readonly #mentions = new Map<string, Ref<string>>();
  readonly #rolesOnSecrets = new Set<string>();

  constructor(readonly now: number) {}

  take = (object: AnyObject, outline: Outline): void => {
    const { kind, metadata } = object;
    if (kind === 'Secret' || HAS_BUNDLE.test(kind)) this.#takeCredential(object, outline);
    if (kind === 'CustomResourceDefinition') this.definedKinds.push(metadata.name);
    if (kind === 'Role' || kind === 'ClusterRole') this.#takeRole(object);
    else if (kind === 'RoleBinding' || kind === 'ClusterRoleBinding')
      this.#takeBinding(toBinding(as('RoleBinding', object)));
    else if (kind !== 'Secret') this.#takeUser(object, outline);
  };

  usersOf = (ref: Ref<string>): User[] => [...(this.#users.get(keyOf(ref))?.values() ?? [])];

  mentionOf = ({ namespace, name }: Ref<string>): Ref<string> | undefined => this.#mentions.get(`${namespace}/${name}`);

  #takeCredential(object: AnyObject, outline: Outline): void {
    const { metadata } = object;
    const dates = outline.secret ? datesOfSecret(as('Secret', object), this.now) : datesOfBundles(object, this.now);
    const marks = Object.keys({ ...metadata.labels, ...metadata.annotations });
    this.credentials.push({
      outline,
      dates,
      owner: ownerOf(metadata)?.description,
      isMarked: isToolsType(outline.secret?.type) || marks.some((mark) => TOOL_MARK.test(mark)),
      writtenAt: lastWriteOf(metadata),
    });
  }

  #takeRole(object: AnyObject): void {
    const { namespace, name } = object.metadata;
    const rules = as('Role', object).rules?.filter(({ resources }) =>
      resources?.some((each) => each === 'secrets' || each === '*'),
    );
    if (!rules?.length) return;
    this.rbac.roles.push({ metadata: { namespace, name }, rules });
    this.#rolesOnSecrets.add(keyOf(roleRefOf({ namespace, name })));
  }

  /** Roles are read before bindings. fleetmend's own right to read every Secret is no sign that one is needed. */
  #takeBinding(binding: Binding): void {
    const { name, namespace, labels } = binding.metadata;
    if (this.#rolesOnSecrets.has(keyOf(binding.role)) && labels?.['app.kubernetes.io/name'] !== 'fleetmend')
      this.rbac.bindings.push({ ...binding, metadata: { name, namespace, labels } });
  }

  #takeUser(object: AnyObject, { ref, references, activity, linked = [] }: Outline): void {
    // A ReplicaSet or Job that a controller has made adds nothing to that controller and to its own pods.
    if (activity === 'ended' || (activity === 'copy' && ref.kind !== 'Pod')) return;
    const user = ref.kind === 'Pod' ? { ...ref, ...workloadOf(object.metadata) } : ref;
    for (const { to, how, use } of references) this.#addUser(to, user, how ?? use);
    for (const name of linked) this.#addUser({ ...ref, kind: 'Secret', name }, user, 'listed');
    if (ref.kind === 'Pod') this.holders.take(as('Pod', object), user, references);
    if (activity !== 'copy')
      for (const word of mentionsIn(object))
        this.#mentions.set(word.includes('/') ? word : `${ref.namespace}/${word}`, user);
  }

  #addUser(used: Ref<string>, user: Ref<string>, via: string): void {
    const users = this.#users.get(keyOf(used)) ?? new Map<string, User>();
    const ways = new Set(users.get(keyOf(user))?.via.split(', ')).add(via);
    this.#users.set(keyOf(used), users.set(keyOf(user), { ...user, via: [...ways].sort().join(', ') }));
  }
}
