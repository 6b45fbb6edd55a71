import { plain } from '../../util/text';
import { collect, type KubeReader, type Metadata, type Ref, unlessForbidden } from '../kube';
import { adoptionMarks, contentsOf, type Release, releaseOf, revisionsOf } from '../plans/helm';
import { OWN_LABELS } from '../plans/step';
import type { Evidence, Inspection } from './repair';

/** Releases that are read in one namespace. */
const MAX_RELEASES = 20;

/** How to make an object so that Helm still works if a chart comes to hold it, or why that cannot be done. */
export type Adoption =
  { marks: Pick<Metadata, 'labels' | 'annotations'>; risks: string[] } | { advice: string; owner: string };

export const UNMARKED = { marks: { labels: OWN_LABELS }, risks: [] };

/** The release of the workload whose pod, or ReplicaSet, made the report. */
async function reportersRelease(
  kube: KubeReader,
  { namespace }: Ref,
  evidence: Evidence[],
): Promise<Release | undefined> {
  const reporters = evidence.flatMap(({ origin }) =>
    origin.namespace === namespace && origin.name ? origin.name : [],
  );
  if (reporters.length === 0) return undefined;
  const isReporter = ({ name }: Metadata): boolean => reporters.some((each) => `${each}-`.startsWith(`${name}-`));
  const workloads = await Promise.all(
    (['Deployment', 'StatefulSet'] as const).map((kind) =>
      unlessForbidden(collect(kube.listMetadata(kind, { namespace }), isReporter), []),
    ),
  );
  const [closest] = workloads.flat().sort((a, b) => (b.name?.length ?? 0) - (a.name?.length ?? 0));
  return closest && releaseOf(closest);
}

/** `shippedWith` is an object that came with the missing one, such as a binding that names it. */
export async function adoptionOf(
  ref: Ref,
  { kube, evidence, canMarkForHelm }: Pick<Inspection, 'kube' | 'evidence' | 'canMarkForHelm'>,
  shippedWith?: Metadata,
): Promise<Adoption> {
  const revisions = await revisionsOf(kube, { namespace: ref.namespace });
  const latest = revisions.filter((each) => each === revisions.find(({ name }) => name === each.name));
  let holding: Release | undefined;
  let mentioning: Release | undefined;
  for (const revision of latest.filter(({ status }) => status !== 'uninstalled').slice(0, MAX_RELEASES)) {
    const { holds, mentions } = await contentsOf(kube, revision, ref);
    if (mentions) mentioning ??= revision;
    if (!holds) continue;
    holding = revision;
    const deployed = revisions.find(({ name, status }) => name === revision.name && status === 'deployed');
    if (deployed === revision || (deployed && (await contentsOf(kube, deployed, ref)).holds)) break;
    const owner = `Helm release ${plain(revision.name)}`;
    return {
      owner,
      advice: `The ${owner} adds this ${ref.kind} itself, in a revision whose status is ${plain(revision.status)}, and one that fleetmend made could get in its way. If a hook needs it, make it a hook too, with a lower helm.sh/hook-weight. Then run Helm again.`,
    };
  }

  const release =
    holding ?? (await reportersRelease(kube, ref, evidence)) ?? (shippedWith && releaseOf(shippedWith)) ?? mentioning;
  if (release && canMarkForHelm) {
    const risk = `It is marked so that the Helm release ${plain(release.name)} can take it over. Any other release that adds it needs --take-ownership.`;
    return { marks: adoptionMarks(release), risks: [risk] };
  }
  const risk =
    'If a Helm chart adds an object of this name later, undo this repair first, or give Helm --take-ownership.';
  return { ...UNMARKED, risks: [risk] };
}
