import { describeState } from '../../../engine/clues/workloads';
import { diffOf } from '../../../engine/edits/describe';
import { yamlOf } from '../../../engine/repairs/fix-yaml';
import { describeGrants, shownRightsOf } from '../../../engine/repairs/rbac/describe';
import type { Fix } from '../../../engine/repairs/repair';
import { describeStep } from '../../../engine/steps/plan';
import { counted, cut, distinct, some } from '../../../util/text';
import { textOf } from '../../../util/words';
import { descriptionOf, isFixedByOthers } from '../../incident/description';
import type { Incident } from '../../incident/incident';
import { linkTo } from '../../incident/link';
import { whyNotInGroup } from '../../incident/refusals';
import type { ChatMessage } from '../../ports';
import { type Next, nextOf } from '../../queries/next';
import type { Circumstances } from '../../queries/next-circumstances';
import { isClosed } from '../../timeline/timeline';
import { describeClusters, headingOf } from '../headings';
import { escaped, line, plainText, preformatted, richText, SECTION_LIMIT } from './blocks';
import { buttonsFor } from './buttons';
import { allows, byUrgency, groupedBy, MAX_PLANS, shownPlans } from './offers';
import type { Scope } from './threads';

const HEADER_LIMIT = 150;
const FIX_LIMIT = 1500;
/** In bytes of JSON. Slack documents no such limit, but is reported to refuse messages from about 11,000 characters. */
const MESSAGE_LIMIT = 10_000;
const SHORTEST_SECTION = 100;

/** What a message depends on, besides its incidents. */
export interface Setting {
  circumstancesOf(incident: Incident): Circumstances;
  mayPause: boolean;
  publicUrl?: string;
  now: number;
}

interface Member {
  incident: Incident;
  next: Next;
}

/** Makes a section that is about one incident, and cuts it if it is too long. */
type Section = (text: string, about: Incident) => object;

const commandFor = ({ id }: Incident): string => `fleetmend incident show ${id}`;

/** One line for the members that have one status, with what the first of them waits for. */
function statusLine(alike: [Member, ...Member[]], cause: string): string {
  const { label, sentence, waitsFor, unavailable } = alike[0].next;
  const waits = waitsFor.map((wait) => wait.sentence);
  const refusals = unavailable.flatMap(({ action, why }) => (action === 'approve' ? why : []));
  const rollouts = waitsFor.flatMap(({ rollout }) =>
    rollout ? `To follow or stop that: fleetmend rollout show ${rollout}` : [],
  );
  const said = distinct([sentence, ...waits, ...refusals, ...rollouts]).filter((each) => each !== cause);
  const where = describeClusters(alike.map(({ incident }) => incident));
  return [`${label} in ${where}.`, ...said.map((each) => cut(each, 400))].join(' ');
}

/** Only where a plan holds more than was denied. */
function rightsNote({ id, plan }: Incident, mayApprove: boolean): string | undefined {
  const rights = shownRightsOf(plan);
  if (!rights.some(({ reason }) => reason)) return undefined;
  const how = mayApprove ? [`To leave some out: fleetmend incident approve ${id} --without RIGHT`] : [];
  return [...describeGrants(rights), ...how].join('\n');
}

function planSections(members: Member[], section: Section): object[] {
  return shownPlans(members.map(({ incident }) => incident)).flatMap((same, _, all) => {
    const [first] = same;
    const where = all.length > 1 ? ` in ${some(same.map(({ cluster }) => cluster))}` : '';
    const title = `${same.every(isClosed) ? 'Done' : 'Plan'}${where} (${first.plan?.hash}):`;
    const steps = [title, ...(first.plan?.steps ?? []).map((step) => `• ${describeStep(step)}`)].join('\n');
    const risks = [...new Set(same.flatMap(({ description }) => description.risks?.map(textOf) ?? []))];
    const mayApprove = members.some(({ incident, next }) => incident === first && next.main === 'approve');
    const texts = [steps, rightsNote(first, mayApprove), risks.length > 0 && `Risk: ${risks.join(' ')}`];
    return texts.flatMap((text) => (text ? section(text, first) : []));
  });
}

/** The pull request's diff names the files, so it is preferred. YAML that was cut short could be applied, so nothing is cut. */
function fixText({ id, pullRequest }: Incident, fix: Fix<string>, limit: number): string {
  const inFiles = pullRequest?.state === 'open' || pullRequest?.state === 'merged' ? pullRequest.diff : undefined;
  const forms = [inFiles, fix.edits ? diffOf(fix.edits) : yamlOf(fix)];
  const tooLong = `# This fix is too long to show here. To print it, run: fleetmend incident fix ${id}`;
  return forms.find((text) => text && text.length <= limit) ?? tooLong;
}

function links(members: Incident[], consoleUrl: string | undefined): object[] {
  const pullRequests = distinct(members.flatMap(({ pullRequest: { state, url } = {} }) => (url ? { state, url } : [])));
  const lines = pullRequests
    .slice(0, MAX_PLANS)
    .map(({ state, url }) => line({ type: 'text', text: `Pull request, ${state}: ` }, { type: 'link', url }));
  return [
    ...(lines.length > 0 ? [richText(...lines)] : []),
    ...(consoleUrl ? [richText(line({ type: 'link', url: consoleUrl, text: 'Open in the console' }))] : []),
  ];
}

function renderWithin(limit: number, members: Member[], buttons: object[], publicUrl?: string): ChatMessage {
  const incidents = members.map(({ incident }) => incident);
  const { incident: lead, next } = members[0] as Member;
  const { summary: cause, owner, advice, fix, workloads = [] } = descriptionOf(lead);
  const section: Section = (text, about) => ({
    type: 'section',
    text: plainText(cut(text, limit, `...\nThe rest: ${commandFor(about)}`)),
  });
  const heading = headingOf(lead, incidents);
  const pods = next.code !== 'cleared' && some(workloads.map(describeState), 5, '\n');
  const rejections = members.flatMap(({ incident, next }) => {
    const why = allows(next, 'approve') && whyNotInGroup('approve', incident);
    return why ? `In ${incident.cluster}: ${why}` : [];
  });
  const texts = [
    cause,
    pods && (members.length > 1 ? `In ${lead.cluster}:\n${pods}` : pods),
    groupedBy(members, ({ next }) => next.code)
      .map((alike) => statusLine(alike, cause))
      .join('\n'),
    advice && !isClosed(lead) && `What to do: ${advice}`,
    rejections.slice(0, MAX_PLANS).join('\n'),
  ];
  const lasting = fix &&
    !isFixedByOthers(lead) && [
      section(`Lasting fix${owner ? `, in the ${owner}` : ''}: ${fix.note}`, lead),
      preformatted(fixText(lead, fix, Math.min(limit, FIX_LIMIT))),
    ];
  const footer =
    members.length > 1
      ? `${counted(members.length, 'incident')}: fleetmend incident show ${lead.fingerprint}`
      : commandFor(lead);
  return {
    text: escaped(cut(`${heading}: ${next.label}. ${cause}`, 500)),
    blocks: [
      { type: 'header', text: plainText(cut(heading, HEADER_LIMIT)) },
      ...texts.flatMap((text) => (text ? section(text, lead) : [])),
      ...planSections(members, section),
      ...(lasting || []),
      ...links(incidents, linkTo(publicUrl, lead.fingerprint)),
      ...buttons,
      { type: 'context', elements: [plainText(footer)] },
    ],
  };
}

/** One message for all the incidents of one fingerprint. There is at least one. The longest sections are cut until it fits. */
export function render(incidents: Incident[], scope: Scope, setting: Setting): ChatMessage {
  const members = byUrgency(incidents).map((incident) => ({
    incident,
    next: nextOf(incident, setting.circumstancesOf(incident)),
  }));
  const buttons = buttonsFor(incidents, scope, { ...setting, nexts: members.map(({ next }) => next) });
  for (let limit = SECTION_LIMIT; ; limit = Math.max(Math.floor(limit * 0.7), SHORTEST_SECTION)) {
    const message = renderWithin(limit, members, buttons, setting.publicUrl);
    if (limit === SHORTEST_SECTION || Buffer.byteLength(JSON.stringify(message)) <= MESSAGE_LIMIT) return message;
  }
}
