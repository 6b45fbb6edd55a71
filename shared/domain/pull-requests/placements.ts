import { Doubt, orDoubt } from '../../editor/certain/doubt';
import { editedTexts } from '../../editor/certain/edited-texts';
import { findSite } from '../../editor/certain/find-site';
import { type Home, Layout } from '../../editor/certain/layout';
import type { Site } from '../../editor/certain/site';
import { diffOfFile } from '../../editor/diff';
import { collect, type Manifest } from '../../engine/kube';
import { type GitFix, objectsAddedBy } from '../../engine/patches/addition';
import { canonical, cut, distinct } from '../../util/text';
import { type Cluster, clusters } from '../fleet/clusters';
import { caseOf } from '../incident/case';
import { rightsGivenBy, wantedInGit } from '../incident/git-fix';
import type { Incident } from '../incident/incident';
import { destinationFor } from '../policy/decide';
import { type Destination, folderOf, isAmongSources, keyOfDestination, sourcesOf } from '../policy/git';
import { matchesCluster } from '../policy/match';
import { isAbout, type Objection, objectionsTo } from './objections';
import { readRepository, type Snapshot } from './read-repository';
import type { Turn } from './turn';

const MAX_DIFF = 8000;

/** How one member's fix goes into the repository. */
export interface Placement {
  fix: GitFix;
  /** Where its edits are made, and the diff of that. */
  sites: Site[];
  diff?: string;
  /** What its added file holds. */
  manifests: Manifest[];
  /** The files that have its edits already. */
  madeIn?: string[];
  /** Why its edits are not made. */
  doubt?: Pick<Doubt, 'message'> & Partial<Pick<Doubt, 'code'>>;
  /** The cluster that must not get them, if that is why. */
  objector?: string;
  /** Set if the edits would be made once other clusters report the fault too. */
  lacksReport?: boolean;
}

export interface Placements {
  /** By the id of each member that wants something. */
  of: Map<string, Placement>;
  snapshot?: Snapshot;
}

export const filesOf = (placement: Placement | undefined): string[] =>
  distinct(placement?.sites.map(({ path }) => path) ?? []).sort();

const withoutLineNumbers = (diff = ''): string => diff.replace(/^@@ .*$/gm, '');

/**
 * Whether a member's edit, as it would be made today, is not the one in its pull request. Git may merge the old one
 * with no conflict and a wrong result, as when the base has added a verb to the rule that gains a resource.
 */
export function hasOtherEdit({ id, pullRequest }: Incident, { of }: Placements): boolean {
  const placement = of.get(id);
  return (
    String(filesOf(placement)) !== String(pullRequest?.files ?? []) ||
    withoutLineNumbers(placement?.diff) !== withoutLineNumbers(pullRequest?.diff)
  );
}

const unedited = (fix: GitFix, more: Partial<Placement> = {}): Placement => ({
  ...{ fix, sites: [], manifests: fix.manifests },
  ...more,
});

/** The entry of the policy that ties a cluster to this repository. */
function entryFor({ policy, destination }: Turn, cluster: Cluster, fault: Incident): Destination | undefined {
  const own = destinationFor(policy, cluster, caseOf(fault));
  const others = policy.git?.filter(({ match }) => matchesCluster(match, cluster)) ?? [];
  const key = keyOfDestination(destination);
  return [own ?? [], others].flat().find((each) => keyOfDestination(each) === key);
}

/** Places the edits of one member after another. What they have in common is worked out once. */
function placer(
  turn: Turn,
  { repository }: Snapshot,
  fleet: Cluster[],
  lead: Incident,
): (member: Incident, fix: GitFix) => Promise<Placement> {
  const byName = new Map(fleet.map((cluster) => [cluster.name, cluster]));
  const namesIn = (cluster: string): Parameters<typeof folderOf>[1] => ({
    cluster,
    namespace: lead.target.namespace ?? '',
  });
  const homes = fleet.map((cluster): Home => {
    const entry = entryFor(turn, cluster, lead);
    const folder = entry && folderOf(entry, namesIn(cluster.name));
    return { cluster: cluster.name, folder, isOwnFolder: entry?.path.includes('{cluster}') };
  });
  const layout = new Layout(repository, homes);
  const objections = new Map<object, Map<string, Objection[]>>();
  const accepted = new Map<string, Site[]>();

  function sitesOf(member: Incident, { edits }: GitFix): Site[] {
    const { cluster, target } = member;
    const registered = byName.get(cluster);
    const entry = registered && entryFor(turn, registered, member);
    const sources = entry ? sourcesOf(entry, namesIn(cluster)) : [];
    const mayEdit = (path: string): boolean => isAmongSources(sources, path);
    return edits.flatMap((edit) =>
      edit.change === 'add-object' ? [] : findSite({ layout, edit, cluster, target, mayEdit }),
    );
  }

  async function objectionTo(member: Incident, fix: GitFix, site: Site): Promise<Objection | undefined> {
    const { reach } = site;
    const rights = rightsGivenBy(fix);
    const known = objections.get(reach) ?? new Map<string, Objection[]>();
    const found = known.get(canonical(rights)) ?? (await objectionsTo(turn, byName, { member, rights, site }));
    objections.set(reach, known.set(canonical(rights), found));
    const others = found.filter(({ reached }) => !isAbout(reached, member));
    return others.find(({ lacksReport }) => !lacksReport) ?? others[0];
  }

  /** It throws a doubt if the edits cannot be made, alone or beside those of earlier members. */
  function accept(sites: Site[]): string {
    const key = canonical(sites.map(({ reach, ...site }) => site));
    return layout.once(`accepted ${key}`, () => {
      const texts = editedTexts(repository, sites);
      const beside = [...accepted.values()].flat().filter(({ path }) => texts.has(path));
      if (beside.length > 0) editedTexts(repository, [...beside, ...sites]);
      accepted.set(key, sites);
      return cut([...texts].map(([path, text]) => diffOfFile(path, repository.text(path), text)).join(''), MAX_DIFF);
    });
  }

  return async (member, fix) => {
    const found = orDoubt(() => sitesOf(member, fix));
    if (found instanceof Doubt) return unedited(fix, { doubt: found });
    const sites = found.filter(({ changes }) => changes.length > 0);
    for (const site of sites) {
      const objection = await objectionTo(member, fix, site);
      if (!objection) continue;
      const { cluster, isSure } = objection.reached;
      const message = `An edit to ${site.path} ${isSure ? 'would' : 'may'} also reach the cluster ${cluster}. ${objection.why}`;
      return unedited(fix, { doubt: { message }, objector: cluster, lacksReport: objection.lacksReport });
    }
    const diff = orDoubt(() => accept(sites));
    if (diff instanceof Doubt) return unedited(fix, { doubt: diff });
    const madeIn = sites.length === 0 ? distinct(found.map(({ path }) => path)) : undefined;
    return { fix, sites, diff: diff || undefined, manifests: objectsAddedBy(fix.edits), madeIn };
  };
}

/** Where each member's fix goes, given the base's last commit. Nothing if the repository is not yet read to its end. */
export async function placeFixes(turn: Turn, base: string, members: Incident[]): Promise<Placements | undefined> {
  const fixes = members.map((member) => ({ member, fix: wantedInGit(member) }));
  const lead = fixes.find(({ fix }) => fix.edits.length > 0)?.member;
  const allUnedited = (doubt?: Doubt): Placements => ({
    of: new Map(fixes.map(({ member, fix }) => [member.id, unedited(fix, fix.edits.length > 0 ? { doubt } : {})])),
  });
  if (!lead) return allUnedited();
  const snapshot = await readRepository(turn, base);
  if (!snapshot || snapshot instanceof Doubt) return snapshot && allUnedited(snapshot);
  const place = placer(turn, snapshot, await collect(clusters.all(turn.ports)), lead);
  const of = new Map<string, Placement>();
  for (const { member, fix } of fixes)
    of.set(member.id, fix.edits.length > 0 ? await place(member, fix) : unedited(fix));
  return { of, snapshot };
}
