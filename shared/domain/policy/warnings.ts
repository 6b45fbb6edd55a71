import { matchesGlob, matchesLabels } from '../../util/text';
import type { ClusterFacts } from './decide';
import { repositoryOf } from './git';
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

function warningsOnGit({ rules, git = [] }: Policy): string[] {
  const repositories = git.map(repositoryOf);
  const shared = repositories.find((one) =>
    repositories.some(({ variable, url }) => variable === one.variable && url !== one.url),
  );
  return [
    git.length === 0 &&
      rules.some(({ action }) => action === 'pull-request') &&
      'A rule says pull-request, but the policy has no repository under "git".',
    shared &&
      `The token in ${shared.variable} would be sent to more than one forge. Give each entry under "git" its own credential.`,
  ].filter((warning) => typeof warning === 'string');
}

/** What is valid in a policy and still does nothing, or harm. With no fleet, only what needs none to tell. */
export function warningsOn(policy: Policy, fleet: Fleet = []): string[] {
  const lists = { Rule: policy.rules, 'Slack route': policy.slack.routes, 'Git entry': policy.git ?? [] };
  const unmatched = Object.entries(lists).flatMap(([what, entries]) =>
    entries.flatMap(({ match }, at) => {
      const why = whyNeverMatches(match, fleet);
      return why ? `${what} ${at + 1} ${why}.` : [];
    }),
  );
  return [...unmatched, ...warningsOnGit(policy)];
}
