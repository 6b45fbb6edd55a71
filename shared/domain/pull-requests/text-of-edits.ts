import { describeEdit } from '../../engine/edits/describe';
import type { Edit } from '../../engine/edits/edit';
import { pathOf } from '../../engine/kube';
import { chunksOf } from '../../util/lists';
import { distinct } from '../../util/text';
import { textOf } from '../../util/words';
import type { Incident } from '../incident/incident';
import type { Placement } from './placements';

const NAMES_IN_A_LINE = 8;
const MOST_NAMES = 400;

interface Placed {
  member: Incident;
  placement: Placement;
}

/** A heading, and the lines that go under it. */
export type Section = [heading: string, lines: string[], most?: number];

function named(what: string, names: string[]): string[] {
  const all = [...new Set(names)].sort();
  const more = all.length > MOST_NAMES ? [`... and ${all.length - MOST_NAMES} more`] : [];
  const lines = chunksOf(all.slice(0, MOST_NAMES), NAMES_IN_A_LINE).map((each) => `  ${each.join(', ')}`);
  return all.length > 0 ? [`${what} (${all.length}):`, ...lines, ...more] : [];
}

/** Everything that the edited files reach, beyond the clusters that asked. */
function reachOf(placed: Placed[]): string[] {
  const editing = placed.filter(({ placement }) => placement.sites.length > 0);
  const reaches = [...new Set(editing.flatMap(({ placement }) => placement.sites.map(({ reach }) => reach)))];
  const asked = new Set(editing.map(({ member }) => member.cluster));
  const others = reaches.flatMap(({ clusters }) => clusters).filter(({ cluster }) => !asked.has(cluster));
  const sure = new Set(others.flatMap(({ cluster, isSure }) => (isSure ? cluster : [])));
  const unsure = others.map(({ cluster }) => cluster).filter((cluster) => !sure.has(cluster));
  const own = new Set(editing.map(({ member }) => pathOf(member.target)));
  const accounts = editing.some(({ member }) => member.repair === 'rbac')
    ? reaches
        .flatMap(({ clusters, unknownPlaces }) => [...clusters, ...unknownPlaces])
        .map(({ target }) => pathOf(target))
        .filter((each) => !own.has(each))
    : [];
  const users = new Set(reaches.flatMap((reach) => reach.users));
  return [
    ...named('Other clusters that get this change', [...sure]),
    ...named('Other clusters that may get it, since the repository does not show what they use', unsure),
    ...named('Overlays and releases that get it', [...users]),
    ...named('Other accounts that get these rights', accounts),
  ];
}

function upstreamReport(edit: Edit, { description }: Incident): string[] {
  if (!edit.chart) return [];
  const { name, version = '', template } = edit.chart;
  const rules = edit.change === 'add-rules' ? edit.rules.map((rule) => `  - ${JSON.stringify(rule)}`) : [];
  return [
    `With the chart ${name} ${version}: ${textOf(description.summary)}`,
    `Please ${describeEdit(edit)}${template ? `, which comes from ${template}` : ''}.`,
    ...rules,
  ];
}

export function sectionsOnEdits(placed: Placed[]): Section[] {
  const changes = placed.flatMap(({ member, placement: { fix, sites } }) => {
    if (sites.length === 0) return [];
    const { note } = member.description.fix ?? {};
    const isInChart = sites.some(({ isTemplate }) => isTemplate);
    return [
      ...fix.edits.map((edit) => `This will ${describeEdit(edit)}.`),
      ...sites.map(({ path }) => `It edits ${path}.`),
      ...(note && fix.edits.some(({ change }) => change === 'role' || change === 'secret-type') ? [textOf(note)] : []),
      ...(isInChart ? ["If your deployer installs only new versions of a chart, raise the chart's version too."] : []),
    ];
  });
  const doubts = placed.flatMap(({ placement }) => placement.doubt?.message ?? []);
  const reports = placed.flatMap(({ member, placement: { doubt, fix } }) =>
    doubt?.code === 'third-party' ? fix.edits.flatMap((edit) => upstreamReport(edit, member)) : [],
  );
  return [
    ['What this changes', distinct(changes)],
    ['What else it reaches', reachOf(placed), Infinity],
    ['Why this adds a file, and edits none', doubts],
    ["A report for the chart's maintainers", reports],
  ];
}
