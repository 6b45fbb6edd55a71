import { matchesGlob, matchesLabels } from '../../util/text';
import type { ClusterFacts } from './decide';
import type { Match, Policy } from './schema';

type Fleet = Pick<ClusterFacts, 'name' | 'labels'>[];

function whyNeverMatches({ namespace, name, cluster, clusterLabels = {} }: Match, fleet: Fleet): string | undefined {
  if (namespace && !/^(?!-)[a-z0-9*-]+(?<!-)$/.test(namespace))
    return `can never match, because no namespace can be named "${namespace}"`;
  if (name && !/^[a-z0-9.*-]+$/.test(name))
    return `can never match, because no Secret or ServiceAccount can be named "${name}"`;
  const odd = Object.values(clusterLabels).find((value) => !/^[\w.*-]*$/.test(value));
  if (odd) return `can never match, because no label can have the value "${odd}". The only wildcard is *`;
  const isMatched = fleet.some(
    (each) => matchesGlob(cluster ?? '*', each.name) && matchesLabels(clusterLabels, each.labels),
  );
  return fleet.length > 0 && !isMatched
    ? 'matches no registered cluster. Check its cluster and clusterLabels'
    : undefined;
}

/** What is valid in a policy and still does nothing. With no fleet, only what could never match. */
export function warningsOn({ rules, slack }: Policy, fleet: Fleet = []): string[] {
  const lists = { Rule: rules, 'Slack route': slack.routes };
  return Object.entries(lists).flatMap(([what, entries]) =>
    entries.flatMap(({ match }, at) => {
      const why = whyNeverMatches(match, fleet);
      return why ? `${what} ${at + 1} ${why}.` : [];
    }),
  );
}
