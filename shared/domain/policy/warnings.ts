import { describeRule } from '../timeline/reasons';
import { repositoryOf } from './git';
import { includesMatch, warningsOnHiddenRules } from './hidden-rules';
import { isAboutGrants, matchesAny, matchesCluster, type NamedCluster } from './match';
import type { ClusterSelector, RouteMatch } from './match-schema';
import type { Policy } from './schema';
import type { Sink } from './sinks';

type Fleet = NamedCluster[];
type Entry = { name?: string; match: RouteMatch };

const asEntry = ({ name, cluster, clusterLabels }: ClusterSelector & { name?: string }): Entry => ({
  name,
  match: { cluster, clusterLabels },
});

const VERBS =
  'get list watch create update patch delete deletecollection use bind escalate impersonate approve sign attest proxy post put head options'.split(
    ' ',
  );

/** Singular; short; with a version, or "core"; with its group first. */
const NOT_RESOURCES = [
  /^[^./*]*[^./*s](?:[./]|$)/,
  /^(?:ns|ds|rs|cs|sts|crds|pvs|pvcs|cms|sas|svcs)(?:[./]|$)/,
  /\.(?:core|v\d\w*)(?:[./]|$)/,
  /^(?:apps|batch|extensions|core|v1|\w+\.k8s\.io)\//,
];

const firstUnlike = (form: RegExp, values: (string | string[] | undefined)[]): string | undefined =>
  values.flat().find((value) => value !== undefined && !form.test(value));

function whyNeverMatches(match: RouteMatch, fleet: Fleet): string | undefined {
  const namespace = firstUnlike(/^(?!-)[a-z0-9*-]+(?<!-)$/, [match.namespace]);
  if (namespace) return `can never match, because no namespace can be named "${namespace}"`;
  const name = firstUnlike(/^[a-z0-9.*-]+$/, [match.name]);
  if (name) return `can never match, because no Secret or ServiceAccount can be named "${name}"`;
  const labels = [match.clusterLabels ?? {}, match.namespaceLabels ?? {}];
  const odd = firstUnlike(/^[\w.*-]*$/, labels.flatMap(Object.values));
  if (odd) return `can never match, because no label can have the value "${odd}". The only wildcard is *`;
  if (isAboutGrants(match) && !matchesAny(match.repair, 'rbac'))
    return 'can never match, because only the repair rbac has verbs, resources and a scope';
  const verb = [match.verbs ?? []].flat().find((glob) => !VERBS.some((each) => matchesAny(glob, each)));
  if (verb) return `names "${verb}", which is not one of Kubernetes' own verbs`;
  const misspelt = [match.resources ?? []].flat().find((resource) => NOT_RESOURCES.some((form) => form.test(resource)));
  if (misspelt)
    return `names the resource "${misspelt}". RBAC names resources in the plural, in full and with no version, such as secrets or deployments.apps`;
  const label = firstUnlike(/^[\w./-]+$/, labels.flatMap(Object.keys));
  if (label !== undefined) return `can never match, because no label can be named "${label}"`;
  return fleet.length > 0 && !fleet.some((each) => matchesCluster(match, each))
    ? 'matches no registered cluster. Check its cluster and clusterLabels'
    : undefined;
}

function warningsOnWaves({ rollout }: Policy): string[] {
  return (rollout?.waves ?? []).map(asEntry).flatMap(({ match }, at, waves) => {
    const first = waves.findIndex((each) => includesMatch(each.match, match));
    return first < at ? `Wave ${at + 1} gets no cluster, because wave ${first + 1} matches all that it does.` : [];
  });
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

function warningsOnSinks({ sinks = [], slack }: Policy): string[] {
  const hearsOfSinks = ({ match: { repair, ...others } }: Sink): boolean =>
    matchesAny(repair, 'sink') && Object.keys(others).length === 0;
  return sinks.length > 1 && !slack.channel && !sinks.some(hearsOfSinks)
    ? [
        'If a sink fails, no other is told, because that alert is in no cluster or namespace. Add a sink with match: { repair: sink }.',
      ]
    : [];
}

/** Warns of what is valid in a policy, but does nothing or does harm. With no fleet, it leaves out the checks that need one. */
export function warningsOn(policy: Policy, fleet: Fleet = []): string[] {
  const { rules, slack, git = [], sinks = [], teams = [], rollout } = policy;
  const lists: Record<string, Entry[]> = {
    Rule: rules,
    'Slack route': slack.routes,
    'Git entry': git,
    Sink: sinks,
    Team: teams.map(asEntry),
    Wave: rollout?.waves.map(asEntry) ?? [],
  };
  const unmatched = Object.entries(lists).flatMap(([what, entries]) =>
    entries.flatMap(({ name, match }, at) => {
      const why = whyNeverMatches(match, fleet);
      return why ? `${what} ${describeRule({ number: at + 1, name })} ${why}.` : [];
    }),
  );
  const contradictory = rules.flatMap(({ name, action, match }, at) =>
    action === 'auto' && match.scope === 'cluster' && (match.namespace || match.namespaceLabels)
      ? `Rule ${describeRule({ number: at + 1, name })} can never match, because an auto rule for namespaces matches no cluster-wide grant.`
      : [],
  );
  return [
    ...unmatched,
    ...contradictory,
    ...warningsOnHiddenRules(policy),
    ...warningsOnWaves(policy),
    ...warningsOnGit(policy),
    ...warningsOnSinks(policy),
  ];
}
