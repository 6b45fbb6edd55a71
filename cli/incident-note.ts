import type { IncidentView } from '../shared/domain/queries/view';
import { describeRule } from '../shared/domain/timeline/reasons';
import { describeRef, pathOf } from '../shared/engine/kube';
import { describeGrants } from '../shared/engine/repairs/rbac/describe';
import { counted, some } from '../shared/util/text';
import { age, indent, type Lines, paragraphs, section } from './output';
import { yamlLines } from './yaml-lines';

const PLACES: Partial<Record<string, string>> = {
  events: 'an Event about',
  logs: 'the log of',
  status: 'the status of',
  secrets: 'the state of',
  serviceaccounts: 'the state of',
  scan: 'a scan of',
  audit: 'the audit log, on a call by',
};
const SHOWN_EVIDENCE = 5;
const SHOWN_CHECKS = 4;
const SHOWN_HISTORY = 12;

function evidenceLines({ origin, phrase, trusted, lastSeen }: IncidentView['evidence'][number]): Lines {
  const object = `${origin.kind ?? 'an object'} ${pathOf({ namespace: origin.namespace, name: origin.name ?? '' }) || 'elsewhere'}`;
  const caveat = trusted ? '' : ' (from elsewhere than its target, so it leads to no unasked repair)';
  return [
    `From ${PLACES[origin.source] ?? 'a report on'} ${object}, ${age(lastSeen)} ago${caveat}${phrase ? ':' : '.'}`,
    phrase ? indent(phrase) : [],
  ];
}

function nextSteps({ id, actions, plan }: IncidentView): string[] {
  return actions.map((verb) => `fleetmend incident ${verb} ${id}${verb === 'approve' ? ` --plan ${plan?.hash}` : ''}`);
}

export const rejectionLine = ({ summary, rights }: IncidentView['rejections'][number]): string =>
  `${summary}${rights.length > 0 ? ` It covers: ${some(rights, 10)}.` : ''}`;

export const pullRequestLine = ({ state, url, problem }: NonNullable<IncidentView['pullRequest']>): string =>
  [`${state}${url ? `: ${url}` : '.'}`, problem].join(' ').trim();

const checksOf = ({ checks }: NonNullable<IncidentView['plan']>): string[] =>
  checks.length > SHOWN_CHECKS
    ? [`the account has each of these ${checks.length} rights`]
    : checks.map(({ description }) => description);

/** An incident as the text that "incident show" prints. */
export function incidentNote(incident: IncidentView): Lines {
  const { plan, fix, owner, state, evidence, rejections, noLongerInPlace } = incident;
  const isDone = state === 'repaired';
  const isLive = state !== 'resolved';
  return paragraphs([
    [
      `${incident.id}  ${state}  ${incident.repair}  ${describeRef(incident.target)}  in ${incident.cluster}`,
      ...(incident.reason === incident.summary ? [] : [incident.reason]),
      ...(incident.rule ? [`Policy rule: ${describeRule(incident.rule)}, which says ${incident.rule.action}.`] : []),
      ...(incident.recheckProblem ? [incident.recheckProblem] : []),
    ],
    section(`What ${isDone || !isLive ? 'was' : 'is'} broken`, [
      incident.summary,
      owner && `It is managed by the ${owner}.`,
    ]),
    section(
      `Evidence (seen ${counted(incident.count, 'time')}, first ${age(incident.firstSeen)} ago)`,
      evidence.slice(-SHOWN_EVIDENCE).map(evidenceLines),
    ),
    section(
      'Earlier decisions',
      rejections.map(
        (each) =>
          `- ${rejectionLine(each)} ${each.againstPlan ? 'Approving this incident lifts it.' : 'The plan leaves that out.'}`,
      ),
    ),
    section('What to do', [isLive && incident.advice]),
    section(
      `What ${isDone ? 'changed' : state === 'awaiting-approval' || state === 'repairing' ? 'will change' : 'the repair changes'} (plan ${plan?.hash})`,
      plan && isLive
        ? [
            ...plan.steps.map(({ description }, at) => `${at + 1}. ${description}`),
            ...checksOf(plan).map((check) => `${isDone ? 'Checked' : 'Then check'}: ${check}`),
          ]
        : [],
    ),
    section(
      'Rights',
      isLive && plan?.rights
        ? [
            ...describeGrants(plan.rights).map((line) => `- ${line}`),
            plan.rights.length > 1 &&
              state === 'awaiting-approval' &&
              'To leave one out, approve with --without RIGHT.',
          ]
        : [],
    ),
    section(
      'In place, and taken back by an undo',
      isDone && noLongerInPlace.length === 0 && incident.inPlace.length === plan?.steps.length
        ? []
        : incident.inPlace.map((step) => `- ${step}`),
    ),
    section(
      'Deleted or changed by someone else',
      noLongerInPlace.map((step) => `- ${step}`),
    ),
    section('Risk', isLive ? incident.risks.map((risk) => `- ${risk}`) : []),
    section(
      'Backups',
      incident.backups.map(({ name, expiresAt }) => `${name}, kept until ${expiresAt ?? 'it is no longer needed'}`),
    ),
    section('Pull request', [incident.pullRequest && pullRequestLine(incident.pullRequest)]),
    section('Lasting fix', fix && isLive ? [fix.note, '', yamlLines(fix.yaml)] : []),
    section(
      'History',
      incident.history
        .slice(-SHOWN_HISTORY)
        .map(({ at, state, reason }) => `${at.slice(0, 19)}Z  ${state.padEnd(17)}  ${reason}`),
    ),
    section('Next', nextSteps(incident)),
  ]);
}
