import { allEnded } from '../../util/promises';
import { digest } from '../../util/text';
import { decodedValue, encoded } from '../clues/secrets';
import { Refusal, unlessThrows } from '../errors';
import { hasStatus, type KubeReader, type Live, manifestOf, type Ref, secretRef } from '../kube';
import { INCIDENT_ANNOTATION, OWN_LABELS, RUN_ANNOTATION, type StepContext } from './step';

export const BACKUP_LABEL = 'fleetmend.io/backup-of';
const MANIFEST_KEY = 'secret.json';

/** A digest, because a Secret's name can be longer than a label's value may be. */
export const backupLabelFor = (name: string): string => digest(name, 20);

/** Each version of the Secret gets its own name, so a backup is never rewritten. */
export const backupNameFor = (run: string, { metadata }: Live<'Secret'>): string =>
  `fleetmend-backup-${digest([run, metadata.uid, metadata.resourceVersion], 12)}`;

/**
 * A backup is two Secrets. The data stands alone and verbatim, because a full Secret leaves room for nothing else.
 * The rest is data too, because annotations can hold values, and because owners would get the backup collected.
 */
export const backupRefs = (namespace: string | undefined, name: string): [Ref<'Secret'>, Ref<'Secret'>] => [
  secretRef(namespace, name),
  secretRef(namespace, `${name}-metadata`),
];

export async function saveBackup(
  { kube, incident, run }: StepContext,
  name: string,
  secret: Live<'Secret'>,
): Promise<void> {
  const { data, ...rest } = secret;
  const [dataRef, restRef] = backupRefs(secret.metadata.namespace, name);
  const labels = { ...OWN_LABELS, [BACKUP_LABEL]: backupLabelFor(secret.metadata.name) };
  const annotations = {
    [BACKUP_LABEL]: secret.metadata.name,
    'fleetmend.io/backup-format': '1',
    [INCIDENT_ANNOTATION]: incident,
    [RUN_ANNOTATION]: run,
  };
  const parts = [
    { ref: dataRef, data },
    { ref: restRef, data: { [MANIFEST_KEY]: encoded(JSON.stringify(rest)) } },
  ];
  const saving = parts.map(async (part) => {
    const object = manifestOf(part.ref, { type: 'Opaque', immutable: true, data: part.data }, { labels, annotations });
    const saved = await kube.create(object).catch((error) => {
      if (hasStatus(error, 409)) return kube.get(part.ref);
      throw error;
    });
    // A mutating webhook can change what is stored.
    if (!saved || digest(saved.data ?? {}, 40) !== digest(part.data ?? {}, 40)) {
      throw new Refusal(`The backup ${part.ref.name} was not stored as it was written.`);
    }
  });
  await allEnded(saving);
}

/** The Secret as it was, or nothing if either half is missing. */
export async function readBackup(
  kube: KubeReader,
  of: Ref<'Secret'>,
  name: string,
): Promise<Live<'Secret'> | undefined> {
  const [data, rest] = await Promise.all(backupRefs(of.namespace, name).map((ref) => kube.get(ref)));
  if (!data || !rest) return undefined;
  return unlessThrows(() => {
    const saved = JSON.parse(decodedValue(rest, MANIFEST_KEY)) as Live<'Secret'>;
    // Tenants can write here too, so a backup never chooses where it is restored to.
    return { ...saved, data: data.data, metadata: { ...saved.metadata, name: of.name, namespace: of.namespace } };
  });
}

export async function discardBackup({ kube }: StepContext, namespace: string | undefined, name: string): Promise<void> {
  for (const ref of backupRefs(namespace, name)) await kube.delete(ref);
}
