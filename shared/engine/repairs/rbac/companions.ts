import { type Right, resourcePath } from '../../kube';
import type { Grant } from '../../steps/plan';
import { dangerOf } from './dangers';

/** A right that was refused, and what is known of the client that wanted it. */
export interface Denial {
  right: Right;
  /** The tool whose wording, or user agent, it came with. */
  deployer?: string;
  /** Whether the account may already watch or write every object of the kind. */
  isManaged?: boolean;
  /** Whether it has wanted the same on another object of the kind. */
  isOneOfSeveral?: boolean;
}

/** A job that takes several calls, where a client that is allowed only the first is left half done. */
interface UnitOfWork {
  reason: keyof typeof REASONS;
  /** The denied verbs that show it, with spaces. */
  verbs: string;
  /** Tested against `resource[/subresource]`. */
  resources: RegExp;
  /** All of these must hold too. */
  names?: RegExp;
  deployer?: string;
  needs?: 'namespace' | 'managed';
  /** Verbs that are given on the object that was named, or on all if none was. */
  onObject?: string;
  /** Verbs that are given on every object of the kind. */
  onKind?: string;
  /** Where they are given, if not on the denied subresource. */
  subresource?: string;
}

export const REASONS = {
  events: 'An Event is created once, and patched each time that it repeats.',
  reading: 'A client that keeps a cache lists, then watches, and gets what it has missed.',
  'leader-election': 'A leader reads, creates and renews its lock, and exits if it cannot renew.',
  'own-objects': 'A client reads and updates what it creates. RBAC cannot limit that to the objects that it made.',
  'helm-storage':
    'Helm keeps each revision under a new name. If it can create one and not update it, the release stays pending.',
  'helm-objects': "Helm reads, creates, changes, waits for and deletes a chart's objects.",
  subresource: 'The account already manages these objects, so this covers all of them and not only one.',
  scheduling: "A scheduler says in a pod's status why it could not place it.",
  'generated-name': 'Objects like this one come and go under new names, so a grant for one name would not last.',
  'several-names': 'It was denied this on several objects of the kind.',
  role: 'It is in the role that the account was meant to have.',
};

const WHOLE_OBJECT = /^[^/]+$/;
const HELM_STORAGE = {
  reason: 'helm-storage',
  resources: /^(?:secrets|configmaps)$/,
  needs: 'namespace',
  onKind: 'get list create update delete',
} as const;
const ELECTION = { reason: 'leader-election', onObject: 'get update patch', onKind: 'create' } as const;
const SUBRESOURCE = { reason: 'subresource', needs: 'managed' } as const;

/** The first row that fits a denial gives its companions. */
const UNITS_OF_WORK: UnitOfWork[] = [
  { reason: 'events', verbs: 'create patch', resources: /^events$/, onKind: 'create patch' },
  { ...HELM_STORAGE, verbs: 'get create update delete', names: /^sh\.helm\.release\./ },
  { ...HELM_STORAGE, verbs: 'list', deployer: 'helm' },
  {
    reason: 'helm-objects',
    verbs: 'get create update patch delete',
    resources: /^(?!(?:secrets|namespaces)$)[^/]+$/,
    deployer: 'helm',
    needs: 'namespace',
    onKind: 'get list watch create update patch delete',
  },
  // A chart's own Secret and a revision cannot be told apart by a denied create, which has no name.
  { ...HELM_STORAGE, verbs: 'get create update patch', deployer: 'helm', onKind: `${HELM_STORAGE.onKind} patch` },
  { ...ELECTION, verbs: 'get create update patch', resources: /^leases$/ },
  {
    ...ELECTION,
    verbs: 'get update patch',
    resources: /^(?:configmaps|endpoints)$/,
    names: /leader(?![a-z])|(?:^|leader|[.-])election|[.-]lock$/,
    // Such a client keeps more than its lock in these, and may create them all.
    onKind: 'get create update patch',
  },
  { ...SUBRESOURCE, verbs: 'update patch', resources: /\/(?:status|scale)$/, onKind: 'get update patch' },
  { ...SUBRESOURCE, verbs: 'update', resources: /\/finalizers$/, onKind: 'update' },
  { reason: 'scheduling', verbs: 'create', resources: /^pods\/binding$/, subresource: 'status', onKind: 'patch' },
  { reason: 'own-objects', verbs: 'create', resources: /^certificatesigningrequests$/, onKind: 'get' },
  // Reviews and bindings are only ever created, and are not stored.
  { reason: 'own-objects', verbs: 'create', resources: /^(?!\w*reviews$|bindings$)[^/]+$/, onKind: 'get update patch' },
  { reason: 'reading', verbs: 'list watch', resources: WHOLE_OBJECT, onObject: 'get list watch' },
];

/** Kinds whose objects are named by a controller, and come and go. */
const SHORT_LIVED = /^(?:pods|events|nodes|replicasets|controllerrevisions|endpointslices|certificatesigningrequests)$/;
const GENERATED_NAMES = [
  // generateName, a pod template's hash and kustomize's. They have no vowels, and neither have a few words.
  /[.-](?!(?:https|pgsql|smtps|nfsv\d|tlsv\d|pkcs\d|grpcs|ftps\d)$)(?:[bcdfghj-np-tv-xz24-9]{5}|[bcdfghj-np-tv-xz24-9]{8,10})$/,
  // A digest, a UUID or a time.
  /(?:^|[.-])(?=[a-f]*\d)[0-9a-f]{8,64}$/,
  /^sh\.helm\.release\./,
];

const isGenerated = ({ resource = '', name = '' }: Right): boolean =>
  SHORT_LIVED.test(resource) || GENERATED_NAMES.some((pattern) => pattern.test(name));

function fits({ verbs, resources, names, deployer, needs }: UnitOfWork, denial: Denial): boolean {
  const { right } = denial;
  return (
    !right.nonResourceURL &&
    verbs.split(' ').includes(right.verb) &&
    resources.test(resourcePath(right)) &&
    (names?.test(right.name ?? '') ?? true) &&
    (!deployer || deployer === denial.deployer) &&
    (!needs || Boolean(needs === 'managed' ? denial.isManaged : right.namespace))
  );
}

/** What to grant for a denial: the right itself first, and then what comes with it. */
export function unitOfWork(denial: Denial): [Grant, ...Grant[]] {
  const { right: denied } = denial;
  // RBAC cannot limit a create by name.
  const isNameless = !denied.name || (denied.verb === 'create' && !denied.subresource);
  const isSpreading = denial.isOneOfSeveral && ['update', 'patch'].includes(denied.verb) && !dangerOf(denied);
  const widened = isGenerated(denied) ? 'generated-name' : isSpreading ? 'several-names' : undefined;
  const name = widened ? undefined : denied.name;
  const own: Grant = {
    right: { ...denied, name: isNameless ? undefined : name },
    reason: isNameless ? undefined : widened,
  };
  const unit = UNITS_OF_WORK.find((each) => fits(each, denial));
  if (!unit) return [own];
  const { reason, subresource = denied.subresource } = unit;
  const giving = (verbs: string | undefined, name?: string): Grant[] =>
    verbs?.split(' ').map((verb) => ({ right: { ...denied, verb, subresource, name }, reason, isCompanion: true })) ??
    [];
  return [own, ...giving(unit.onObject, name), ...giving(unit.onKind)];
}
