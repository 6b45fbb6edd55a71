import type { Reading } from '../../shared/adapters/files/manifests/files';
import type { Edit } from '../../shared/engine/edits/edit';
import { describeRef } from '../../shared/engine/kube';
import { yamlOf } from '../../shared/engine/repairs/fix-yaml';
import type { Location } from '../../shared/engine/scan/outline';
import type { Problem, ScanResult } from '../../shared/engine/scan/scan';
import { isAtLeast, mostSevereFirst, SEVERITIES } from '../../shared/engine/scan/world';
import { counted, some } from '../../shared/util/text';
import { indent, type Lines, paragraphs, section } from '../output';
import { identityOf, isKnownTo, type Known } from './baseline';

export const MAX_NOTICES = 10;

export type ClusterResult = (ScanResult & { cluster?: string }) | { cluster: string; failure: string };

interface Reported extends Omit<Problem, 'fix' | 'finding'> {
  fix?: { note: string; yaml: string; edits?: Edit[] };
  /** The overlays, charts and clusters of a repository that have it, if there are several. */
  groups?: string[];
  /** The one of those whose names the fix's edits use. */
  editedIn?: string;
  /** The contexts that have it, if there are several. */
  clusters?: string[];
}

export interface Report {
  version: 1;
  problems: Reported[];
  objects: number;
  /** Problems that a baseline or an annotation left out. */
  silenced: number;
  /** What was not checked, or was read in a way that may surprise. */
  unread: string[];
  /** False if anything in a cluster or a file could not be read, or there were too many problems. */
  complete: boolean;
  /** What --base named, and the commit that was compared with. */
  base?: { revision: string; commit: string };
}

/** One fault in several clusters is one problem, in the words of the cluster where it is most severe. */
export function reportOf(results: ClusterResult[], baseline: Known[], { notices, refusals }: Reading): Report {
  const [isKnown, isFleet] = [isKnownTo(baseline), results.length > 1];
  const faults = new Map<string, Reported>();
  const report: Report = {
    version: 1,
    problems: [],
    objects: 0,
    silenced: 0,
    unread: [...refusals, ...notices],
    complete: refusals.length === 0,
  };
  for (const result of results) {
    const cluster = isFleet ? result.cluster : undefined;
    const unread = 'failure' in result ? [`It could not be scanned. ${result.failure}`] : result.unread;
    report.unread.push(...unread.map((sentence) => (cluster ? `${cluster}: ${sentence}` : sentence)));
    report.complete &&= unread.length === 0;
    if ('failure' in result) continue;
    if (result.omitted > 0) {
      report.complete = false;
      report.unread.unshift(
        `${cluster ? `${cluster}: ` : ''}There are too many problems, so ${result.omitted} of the mildest were left out. Scan less at a time.`,
      );
    }
    const fresh = result.problems.filter((problem) => !isKnown(problem, cluster));
    report.objects += result.objects;
    report.silenced += result.silenced + result.problems.length - fresh.length;
    for (const { fix, finding, ...problem } of fresh) {
      const known = faults.get(identityOf(problem));
      const mostSevere =
        known && isAtLeast(known.severity, problem.severity)
          ? known
          : { ...problem, fix: fix && { note: fix.note, yaml: yamlOf(fix), edits: fix.edits } };
      faults.set(identityOf(problem), {
        ...mostSevere,
        clusters: cluster ? [...(known?.clusters ?? []), cluster] : undefined,
      });
    }
  }
  return { ...report, problems: mostSevereFirst([...faults.values()]) };
}

const describeLocation = ({ file, line }: Location): string => `${file}:${line}`;

function describeProblem({ severity, code, target, summary, advice, location, seenIn, clusters }: Reported): Lines {
  const others = seenIn.slice(1).flatMap((each) => (each.location ? describeLocation(each.location) : []));
  const lines = [
    summary || undefined,
    advice || undefined,
    others.length > 0 && `Also at ${some(others, 3)}.`,
    clusters && `In ${some(clusters, 10)}.`,
  ];
  const heading = [location && `${describeLocation(location)}:`, `${severity}:`, describeRef(target), `[${code}]`];
  return [heading.filter(Boolean).join(' '), indent(lines)];
}

export function describeReport({ problems, objects, silenced, unread, complete, base }: Report): Lines {
  const counts = SEVERITIES.map((severity) =>
    counted(problems.filter((each) => each.severity === severity).length, severity),
  );
  const more = unread.length - MAX_NOTICES;
  const none = complete ? `no ${base ? 'new ' : ''}problems` : 'nothing found in those';
  const against = base ? ` against ${base.revision} (${base.commit.slice(0, 12)})` : '';
  return paragraphs([
    ...problems.map(describeProblem),
    section('Not checked, or not as written', [
      ...unread.slice(0, MAX_NOTICES),
      more > 0 && `There are ${more} more, which --format json lists.`,
    ]),
    `Checked ${counted(objects, 'object')}${against}: ${problems.length > 0 ? counts.join(', ') : none}.${silenced > 0 ? ` Left out ${counted(silenced, 'known problem')}.` : ''}${complete ? '' : ' The scan is incomplete.'}`,
  ]);
}
