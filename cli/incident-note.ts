import { summaryOf } from '../shared/domain/queries/next-status';
import type { IncidentView } from '../shared/domain/queries/view-schema';
import { describeRule } from '../shared/domain/timeline/reasons';
import { describeRef, pathOf } from '../shared/engine/kube';
import { describeGrants } from '../shared/engine/repairs/rbac/describe';
import { counted, some } from '../shared/util/text';
import { age, indent, type Lines, paragraphs, section, table } from './output';
import { nextSteps, rolloutCommands, sentencesOf, statusTally } from './status-words';
import { yamlLines } from './yaml-lines';

const PLACES: Partial<Record<string, string>> = {
  events: 'an Event about',
  logs: 'the log of',
  pods: 'a sample of the log of',
  status: 'the status of',
  secrets: 'the state of',
  serviceaccounts: 'the state of',
  scan: 'a scan of',
  audit: 'the audit log, on a call by',
};
const SHOWN_EVIDENCE = 5;
const SHOWN_CHECKS = 4;
const SHOWN_HISTORY = 12;
const SHOWN_WAITS = 8;

function evidenceLines({ origin, phrase, trusted, lastSeen }: IncidentView['evidence'][number]): Lines {
  const object = `${origin.kind ?? 'an object'} ${pathOf({ namespace: origin.namespace, name: origin.name ?? '' }) || 'elsewhere'}`;
  const why = origin.source === 'pods' ? 'only a sample' : 'from elsewhere than its target';
  const caveat = trusted ? '' : ` (${why}, so it leads to no unasked repair)`;
  return [
    `From ${PLACES[origin.source] ?? 'a report on'} ${object}, ${age(lastSeen)} ago${caveat}${phrase ? ':' : '.'}`,
    phrase ? indent(phrase) : [],
  ];
}

const historyLine = ({ at, state, reason }: IncidentView['history'][number]): string =>
  `${at.slice(0, 19)}Z  ${state.padEnd(17)}  ${reason}`;

export const targetOf = ({ target, scope }: Pick<IncidentView, 'target' | 'scope'>): string =>
  `${describeRef(target)}${scope && scope !== target.namespace ? ` in ${scope}` : ''}`;

export const rejectionLine = ({ summary, rights }: IncidentView['rejections'][number]): string =>
  `${summary}${rights.length > 0 ? ` It covers: ${some(rights, 10)}.` : ''}`;

export const pullRequestLine = ({ state, url, problem }: NonNullable<IncidentView['pullRequest']>): string =>
  [`${state}${url ? `: ${url}` : '.'}`, problem].join(' ').trim();

const checksOf = ({ checks }: NonNullable<IncidentView['plan']>): string[] =>
  checks.length > SHOWN_CHECKS
    ? [`the account has each of these ${checks.length} rights`]
    : checks.map(({ description }) => description);

const bullets = (lines: string[]): string[] => lines.map((line) => `- ${line}`);

function fixLines({ id, fix }: IncidentView): Lines {
  if (!fix) return [];
  if (!fix.diff) return [fix.note, '', yamlLines(fix.yaml)];
  const command = `To make this change in your repository: fleetmend incident fix ${id} --write FOLDER`;
  return [fix.note, '', fix.diff.trimEnd().split('\n'), '', command];
}

/** What is broken, and what repairs it. */
function faultSections(incident: IncidentView): Lines[] {
  const { plan, owner, state, evidence, rejections, noLongerInPlace, actions } = incident;
  const isDone = state === 'repaired';
  const isLive = state !== 'resolved';
  const isWaiting = state === 'awaiting-approval';
  const decisions = rejections.map(
    (each) =>
      `${rejectionLine(each)} ${each.againstPlan ? 'Approving this incident lifts it.' : 'The plan leaves that out.'}`,
  );
  const changes = isDone ? 'changed' : isWaiting || state === 'repairing' ? 'will change' : 'the repair changes';
  const steps = plan && [
    plan.steps.map(({ description }, at) => `${at + 1}. ${description}`),
    checksOf(plan).map((check) => `${isDone ? 'Checked' : 'Then check'}: ${check}`),
  ];
  const rights = plan?.rights && [
    bullets(describeGrants(plan.rights)),
    plan.rights.length > 1 && actions.includes('approve') && 'To leave one out, approve with --without RIGHT.',
  ];
  const isAllInPlace = isDone && noLongerInPlace.length === 0 && incident.inPlace.length === plan?.steps.length;
  const history = incident.history.slice(-SHOWN_HISTORY).map(historyLine);
  return [
    section(`What ${isDone || !isLive ? 'was' : 'is'} broken`, [
      incident.headline.cause,
      owner && `It is managed by the ${owner}.`,
    ]),
    section('Workloads', isLive && bullets(incident.workloads.map(({ description }) => description))),
    section(
      `Evidence (seen ${counted(incident.count, 'time')}, first ${age(incident.firstSeen)} ago)`,
      evidence.slice(-SHOWN_EVIDENCE).map(evidenceLines),
    ),
    section('Earlier decisions', bullets(decisions)),
    section('What to do', isLive && incident.advice),
    section(`What ${changes} (plan ${plan?.hash})`, isLive && steps),
    section('Rights', isLive && rights),
    section('In place, and taken back by an undo', !isAllInPlace && bullets(incident.inPlace)),
    section('Deleted or changed by someone else', bullets(noLongerInPlace)),
    section('Risk', isLive && bullets(incident.risks)),
    section(
      'Backups',
      incident.backups.map(({ name, expiresAt }) => `${name}, kept until ${expiresAt ?? 'it is no longer needed'}`),
    ),
    section('Pull request', [incident.pullRequest && pullRequestLine(incident.pullRequest)]),
    section('Lasting fix', isLive && fixLines(incident)),
    section('History', history),
  ];
}

/** An incident as the text that "incident show" prints. */
export function incidentNote(incident: IncidentView): Lines {
  const { id, cluster, headline, next, rule, recheckProblem } = incident;
  const { main, others, unavailable } = nextSteps(incident);
  return paragraphs([
    [headline.title, `${id}  in ${cluster}  ${incident.repair}  ${describeRef(incident.target)}`],
    [
      next.label,
      indent([
        sentencesOf(incident).filter((sentence) => sentence !== headline.cause),
        rule && `Policy rule: ${describeRule(rule)}, which says ${rule.action}.`,
        recheckProblem,
      ]),
    ],
    ...faultSections(incident),
    section('Next', main),
    section(main ? 'You can also' : 'You can', others),
    section('Not possible now', unavailable),
  ]);
}

/** One fault in every cluster: each distinct plan once, and then how each cluster stands. */
export function groupNote(group: IncidentView[]): Lines {
  const plans = [...new Set(group.map(({ plan }) => plan?.hash))].map((hash) =>
    group.filter(({ plan }) => plan?.hash === hash),
  );
  const asking = group.filter(({ next, rollout }) => next.main === 'approve' && !rollout);
  const flags = [...new Set(asking.map(({ plan }) => `--plan ${plan?.hash}`))];
  const waits = new Set(group.flatMap(({ next }) => next.waitsFor.map(({ sentence }) => sentence)));
  return paragraphs([
    ...plans.flatMap((same) => {
      const first = same[0] as IncidentView;
      const where = `In ${some(same.map(({ cluster }) => cluster))}: ${statusTally(summaryOf(same.map(({ next }) => next)))}.`;
      return [[first.headline.title, where], ...faultSections(first)];
    }),
    table(
      ['ID', 'CLUSTER', 'STATUS', 'PLAN'],
      group.map(({ id, cluster, next, plan }) => [id, cluster, next.label, plan?.hash]),
    ),
    section('Waiting', [
      bullets([...waits].slice(0, SHOWN_WAITS)),
      waits.size > SHOWN_WAITS && `And ${waits.size - SHOWN_WAITS} more.`,
    ]),
    rolloutCommands(group).map((command) => `Some wait for their wave: ${command}`),
    flags.length > 0 && `To approve them all: fleetmend incident approve ${group[0]?.fingerprint} ${flags.join(' ')}`,
  ]);
}
