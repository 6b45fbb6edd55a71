import { likelyNamespace, reporterNamespace } from '../../findings/namespaces';
import { HOUR } from '../../util/time';
import { type Kind, type KubeReader, type Metadata, resourceOf } from '../kube';
import type { Evidence, Target } from '../repairs/repair';
import { releaseOf, revisionsOf } from './helm';
import { isFromOwner, ownerOf } from './ownership';

/** More objects of one name than this are not told apart by asking the cluster about each. */
export const MAX_ASKED = 20;
const DEPLOYER_KINDS = [
  ...['HelmRelease', 'Kustomization', 'Application', 'ApplicationSet', 'HelmChart', 'Release', 'Terraform'],
  ...['Bundle', 'BundleDeployment', 'GitRepo', 'RootSync', 'RepoSync', 'App', 'PackageInstall', 'Stack'],
];

export interface Search {
  target: Target;
  evidence: Evidence;
  kube: KubeReader;
}

/** A deployer usually speaks of another namespace than its own. */
export const isFromDeployer = ({ fact, origin }: Evidence): boolean =>
  ('deployer' in fact && fact.deployer !== undefined) || DEPLOYER_KINDS.includes(origin.kind ?? '');

export async function filtered<T>(items: T[], keep: (item: T) => boolean | Promise<boolean>): Promise<T[]> {
  const verdicts = await Promise.all(items.map(keep));
  return items.filter((_, at) => verdicts[at]);
}

/** Keeps the objects that fit a clue. If none fits, the clue is ignored. */
async function narrowed(
  sameNamed: Metadata[],
  clue: (each: Metadata) => boolean | Promise<boolean>,
): Promise<Metadata[]> {
  const left = sameNamed.length > 1 ? await filtered(sameNamed, clue) : [];
  return left.length > 0 ? left : sameNamed;
}

/** When the Helm release that holds an object has failed. */
export async function failuresOf(kube: KubeReader, object: Metadata): Promise<number[]> {
  const release = releaseOf(object);
  const revisions = release ? await revisionsOf(kube, release) : [];
  return revisions.filter(({ status }) => status === 'failed').map(({ createdAt }) => createdAt);
}

/** The objects of one name that the reporter writes, by its marks on them and by which Helm release has just failed. */
export async function writtenByReporter(sameNamed: Metadata[], { evidence, kube }: Search): Promise<Metadata[]> {
  const { fact, origin, firstSeen } = evidence;
  if (fact.kind !== 'secret-type-mismatch') return sameNamed;
  let left = await narrowed(sameNamed, (each) => isFromDeployer(evidence) && isFromOwner(each, origin));
  left = await narrowed(left, (each) => {
    const release = releaseOf(each);
    if (fact.release) return release?.name === fact.release && release.namespace === fact.namespace;
    return fact.deployer === 'helm' && release !== undefined;
  });
  if (fact.deployer !== 'helm' || left.filter(releaseOf).length > MAX_ASKED) return left;
  const hasFailed = (until: number) => async (each: Metadata) =>
    (await failuresOf(kube, each)).some((at) => at > firstSeen - HOUR && at <= until);
  return narrowed(await narrowed(left, hasFailed(Infinity)), hasFailed(evidence.lastSeen));
}

/** Of the first few objects of one name, those that the reporting pod's account has any right to. */
export async function withinReach(
  sameNamed: Metadata[],
  { target, evidence: { origin }, kube }: Search,
): Promise<Metadata[]> {
  if (!origin.serviceAccount || target.apiVersion || sameNamed.length < 2) return [];
  const account = `${origin.namespace}/${origin.serviceAccount}`;
  return filtered(sameNamed.slice(0, MAX_ASKED), async ({ name, namespace }) => {
    for (const verb of ['get', 'patch', 'update'])
      if (await kube.allows({ verb, resource: resourceOf(target.kind as Kind), name, namespace }, account)) return true;
    return false;
  });
}

/** Among objects of one name that all have the fault, those that the report most likely means. */
export async function likeliest(faulty: Metadata[], reachable: Metadata[], { evidence }: Search): Promise<Metadata[]> {
  const { fact, origin } = evidence;
  const [likely, home] = [likelyNamespace(fact, origin), reporterNamespace(origin)];
  const named = faulty.filter(({ namespace }) => namespace === likely);
  if (named.length > 0 && 'namespace' in fact && fact.namespace) return named;
  // An account that can reach several of them works across namespaces, as a deployer does.
  if (!isFromDeployer(evidence)) return named.length > 0 && reachable.length < 2 ? named : faulty;
  let left = await narrowed(faulty, (each) => reachable.includes(each));
  left = await narrowed(left, (each) => ownerOf(each) !== undefined);
  return narrowed(left, ({ namespace }) => namespace !== home);
}
