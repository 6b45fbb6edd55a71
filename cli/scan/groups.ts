import type { Problem, ScanResult } from '../../shared/engine/scan/scan';
import { mostSevereFirst } from '../../shared/engine/scan/world';
import type { Group, Sources } from '../../shared/sources/read-sources';
import { inWords } from '../../shared/sources/repository';
import { distinct, some } from '../../shared/util/text';
import { identityOf } from './baseline';
import { suppliersAmong } from './suppliers';

/** `groups` names the overlays, charts and clusters that have the problem, if the scan had several. */
type Merged = Problem & { groups?: string[]; editedIn?: string };

/** Overlays give one object different names and namespaces, so a problem is also known by the line that it comes from. */
function sightingsOf(name: string, problems: Problem[]): { name: string; problem: Problem; keys: string[] }[] {
  const counts = new Map<string, number>();
  return problems.map((problem) => {
    const { code, location } = problem;
    if (!location) return { name, problem, keys: [identityOf(problem)] };
    // One line can make several problems in one group, as a loop in a template does.
    const line = `${code} ${location.file}:${location.line}`;
    counts.set(line, (counts.get(line) ?? 0) + 1);
    return { name, problem, keys: [identityOf(problem), `${line} ${counts.get(line)}`] };
  });
}

/** Each problem once, in the words of the group where it is most severe. */
function mergeProblems(results: [Group, ScanResult][]): Merged[] {
  const sightings = results.flatMap(([{ name }, { problems }]) => sightingsOf(name, problems));
  const byKey = new Map<string, Merged & { groups: string[] }>();
  for (const { name, problem, keys } of mostSevereFirst(
    sightings.map((each) => ({ ...each, severity: each.problem.severity })),
  )) {
    const merged: Merged & { groups: string[] } = keys.map((key) => byKey.get(key)).find(Boolean) ?? {
      ...problem,
      groups: [],
    };
    const places = new Set(merged.seenIn.map(({ location }) => JSON.stringify(location)));
    merged.seenIn = [
      ...merged.seenIn,
      ...problem.seenIn.filter(({ location }) => !places.has(JSON.stringify(location))),
    ];
    // An overlay that adds a prefix can hide a slip that is plain in another.
    if (problem.fix?.edits && !merged.editedIn) Object.assign(merged, { fix: problem.fix, editedIn: name });
    if (!merged.groups.includes(name)) merged.groups.push(name);
    for (const key of keys) if (!byKey.has(key)) byKey.set(key, merged);
  }
  return [...new Set(byKey.values())].map((each) => ({
    ...each,
    summary: `${each.summary} Found in ${some(each.groups.map(inWords))}.`.trim(),
  }));
}

/** Scans each group apart from the others, and gives one result. */
export async function scanGroups(
  { groups, gaps, skipped = [] }: Pick<Sources, 'groups' | 'gaps' | 'skipped'>,
  scanOne: (group: Group) => Promise<ScanResult>,
  onProgress?: (text: string) => void,
): Promise<ScanResult> {
  const results: [Group, ScanResult][] = [];
  const allowForOthers = suppliersAmong(groups);
  for (const group of groups) {
    if (groups.length > 1) onProgress?.(`Checking ${group.name}, ${results.length + 1} of ${groups.length}`);
    const result = await scanOne(group);
    results.push([group, { ...result, problems: result.problems.map((each) => allowForOthers(each, group)) }]);
  }
  const all = results.map(([, result]) => result);
  const sum = (field: 'omitted' | 'objects' | 'silenced'): number =>
    all.reduce((total, each) => total + each[field], 0);
  return {
    ...all[0],
    problems: all.length === 1 ? all.flatMap(({ problems }) => problems) : mergeProblems(results),
    ...{ omitted: sum('omitted'), objects: sum('objects'), silenced: sum('silenced') },
    unread: distinct([...gaps, ...skipped, ...all.flatMap(({ unread }) => unread)]),
    outOfScope: distinct(all.flatMap(({ outOfScope }) => outOfScope)),
  };
}
