import { ACCOUNT_ANNOTATION, FIELD_FORMS } from '../../findings/names';
import { timeOf } from '../../util/time';
import { toBinding } from '../clues/bindings';
import { isFinal, type KubeReader, type Live, type Metadata, type Ref, unlessForbidden, WRITTEN_KINDS } from '../kube';
import type { ResultOf } from '../protocol/messages';
import { rightsIn } from '../repairs/rbac/rules';
import { isAdopted } from '../steps/adopted';
import { BACKUP_LABEL } from '../steps/backup';
import { listOwn } from '../steps/leftovers';
import { INCIDENT_ANNOTATION, RUN_ANNOTATION } from '../steps/step';

/** The rest are found by the next search. */
const MAX_RUNS = 50;
const MAX_BYTES = 80 * 1024;

/** A run as the labels and annotations of its objects show it. */
export type UnrecordedRun = ResultOf<'scan'>['unrecorded'][number];

type Made = { ref: UnrecordedRun['objects'][number]; metadata: Metadata };

const orderOf = ({ ref }: Made): number =>
  ref.name.startsWith('fleetmend-anchor-') ? -1 : WRITTEN_KINDS.indexOf(ref.kind);

function accountNamed(path: string | undefined): UnrecordedRun['account'] {
  const [namespace = '', name = ''] = path?.split('/') ?? [];
  const isValid = FIELD_FORMS.namespace.test(namespace) && FIELD_FORMS.name.test(name);
  return isValid ? { kind: 'ServiceAccount', namespace, name } : undefined;
}

/** Anyone who may write an object can give it these marks, so nothing is taken from them that the object does not bear out. */
async function runOf(kube: KubeReader, id: string, made: Made[]): Promise<UnrecordedRun | undefined> {
  const [{ metadata, ref }] = made.sort((a, b) => orderOf(a) - orderOf(b)) as [Made];
  const objects = made.map((each) => each.ref);
  const run = {
    id,
    incident: metadata.annotations?.[INCIDENT_ANNOTATION] ?? '',
    startedAt: timeOf(metadata.creationTimestamp),
    objects,
    rights: [],
  };
  if (!ref.kind.includes('Role')) {
    const isOneThing =
      objects.length <= 2 && objects.every(({ kind, namespace }) => kind === ref.kind && namespace === ref.namespace);
    const account = accountNamed(`${ref.namespace}/${metadata.annotations?.[ACCOUNT_ANNOTATION] ?? ''}`);
    const isLinked = account && (await kube.get(account))?.secrets?.some(({ name }) => name === ref.name);
    return isOneThing && FIELD_FORMS.name.test(ref.name) ? { ...run, account, isLinked } : undefined;
  }
  const live = await Promise.all(objects.map((each) => kube.get(each as Ref<'RoleBinding'>)));
  const accounts = new Set(live.flatMap((each) => (each?.roleRef ? toBinding(each).accounts : [])));
  // With its binding gone, a role's name still says whose it was.
  const account = accountNamed([...accounts][0] ?? ref.name.split(':').slice(1, 3).join('/'));
  const rights = (live as (Live<'Role'> | undefined)[]).flatMap((each) =>
    rightsIn({ namespace: each?.metadata.namespace, rules: each?.rules ?? [] }),
  );
  const isLikeOurs = accounts.size <= 1 && objects.every(({ name }) => /^fleetmend:[!-~]{1,243}$/.test(name));
  return account && isLikeOurs ? { ...run, account, rights } : undefined;
}

/** An object whose Helm release cannot be read is left alone, and the search goes on. */
const mayBeAdopted = (kube: KubeReader, ref: Ref, metadata: Metadata): Promise<boolean> =>
  isAdopted(kube, ref, metadata).catch((error) => isFinal(error) || Promise.reject(error));

/** The runs that have left objects in a cluster, but for those that are known. */
export async function findUnrecorded(kube: KubeReader, known: string[]): Promise<UnrecordedRun[]> {
  const byRun = new Map<string, Made[]>();
  for (const kind of WRITTEN_KINDS) {
    for (const metadata of await unlessForbidden(listOwn(kube, kind), [])) {
      const { name = '', namespace, labels, annotations = {} } = metadata;
      const [id = '', incident = ''] = [annotations[RUN_ANNOTATION], annotations[INCIDENT_ANNOTATION]];
      const ref = { kind, namespace, name };
      const isMarked = /^[a-z0-9]{12}$/.test(id) && /^[a-z0-9]{12}-[a-z0-9]{8}$/.test(incident);
      if (!isMarked || labels?.[BACKUP_LABEL] || known.includes(id) || (await mayBeAdopted(kube, ref, metadata)))
        continue;
      byRun.set(id, [...(byRun.get(id) ?? []), { ref, metadata }]);
    }
  }
  const found: UnrecordedRun[] = [];
  for (const [id, made] of byRun) {
    const run = made.length <= 100 && (await runOf(kube, id, made));
    if (run && JSON.stringify([...found, run]).length < MAX_BYTES) found.push(run);
    if (found.length === MAX_RUNS) break;
  }
  return found;
}
