import { inItsRelease, releaseOf } from '../clues/helm';
import { ifReadable } from '../clues/readable';
import { API_VERSIONS, collect, isKnownKind, type KubeReader, type Metadata, type Ref } from '../kube';
import { isOwn } from '../steps/step';
import { chartSchema, type Edit, type Edited, editedObject, MAX_EDITS, validEdits } from './edit';

// What a live object says about where it is written.

/** Helm's convention for the label: the chart's name, a dash, and its version. */
const CHART_LABEL = /^(?<name>.+?)-(?<version>v?\d+\.\d+\.\d+.*)$/;

/** An object that a controller or fleetmend made is in nobody's repository. */
export const isGenerated = (metadata: Metadata): boolean =>
  isOwn(metadata) || (metadata.ownerReferences?.some(({ controller }) => controller) ?? false);

async function chartOf(kube: KubeReader, ref: Ref<string>, metadata: Metadata): Promise<Edited['chart']> {
  const { labels = {} } = metadata;
  const { deployed, newest } = (await ifReadable(inItsRelease(kube, ref, metadata))) ?? {};
  const recorded = [deployed, newest].find((each) => each?.holds)?.chart;
  const { name, version } = CHART_LABEL.exec(labels['helm.sh/chart'] ?? labels.chart ?? '')?.groups ?? {};
  // A label cannot hold a plus sign, so charts write an underscore for it.
  const chart = recorded ?? { name, version: version?.replace('_', '+') };
  const release = releaseOf(metadata)?.name ?? labels['app.kubernetes.io/instance'];
  return chartSchema.safeParse({ ...chart, release }).data;
}

/** An object as an edit names it, with its chart if it has one. */
export async function originOf(kube: KubeReader, ref: Ref<string>, metadata: Metadata): Promise<Edited> {
  const chart = await chartOf(kube, ref, metadata);
  return { object: editedObject(ref), ...(chart && { chart }) };
}

/** An object that names a Secret or an account. Only a custom kind has an `apiGroup`. */
export interface User {
  by: Ref<string>;
  apiGroup?: string;
}

async function readOrigin(kube: KubeReader, { by, apiGroup }: User): Promise<Edited | undefined> {
  const { kind, namespace, name } = by;
  const builtIn = isKnownKind(kind) ? API_VERSIONS[kind] : kind === 'CronJob' ? 'batch/v1' : undefined;
  const served = apiGroup ? (await kube.servedKinds([apiGroup])).find((each) => each.kind === kind) : undefined;
  const apiVersion = apiGroup ? served?.apiVersion : builtIn;
  if (!apiVersion) return undefined;
  const type = isKnownKind(kind) && !apiGroup ? kind : { kind, apiVersion };
  const [metadata] = await collect(kube.listMetadata(type, { namespace, fieldSelector: `metadata.name=${name}` }));
  return metadata && !isGenerated(metadata) ? originOf(kube, { ...by, apiVersion }, metadata) : undefined;
}

/** Nothing if the object cannot be read, or is in nobody's repository. */
export const originOfUser = (kube: KubeReader, user: User): Promise<Edited | undefined> =>
  ifReadable(readOrigin(kube, user));

/** The edits for each of some objects. There are none unless every one of the objects can be edited. */
export async function editsOfUsers<U extends User>(
  kube: KubeReader,
  users: U[],
  editOf: (origin: Edited, user: U) => Edit,
): Promise<Edit[] | undefined> {
  const keyOf = ({ by }: User): string => `${by.kind} ${by.name}`;
  if (new Set(users.map(keyOf)).size > MAX_EDITS) return undefined;
  const origins = new Map<string, Edited | undefined>();
  const edits: Edit[] = [];
  for (const user of users) {
    const origin = origins.get(keyOf(user)) ?? (await originOfUser(kube, user));
    if (!origin) return undefined;
    origins.set(keyOf(user), origin);
    edits.push(editOf(origin, user));
  }
  return validEdits(edits);
}
