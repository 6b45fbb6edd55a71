import { describeState } from '../../../engine/clues/workloads';
import { diffOf } from '../../../engine/edits/describe';
import { yamlOf } from '../../../engine/repairs/fix-yaml';
import { describeGrants, shownRightsOf } from '../../../engine/repairs/rbac/describe';
import { describeStep } from '../../../engine/steps/plan';
import { counted, cut, digest, distinct, some } from '../../../util/text';
import { textOf } from '../../../util/words';
import { descriptionOf, isFixedByOthers } from '../../incident/description';
import { isInGit, rejectionsOfFix, whyNoPullRequest } from '../../incident/git-fix';
import type { Incident } from '../../incident/incident';
import { queueOf } from '../../incident/parts/consent';
import { recoveryOf } from '../../incident/parts/recovery';
import { chosenFor, isOffered, VERBS, type Verb, whyNotInGroup } from '../../incident/refusals';
import type { ChatMessage } from '../../ports';
import { MAX_GROUP } from '../../rollouts/rollouts';
import { describeReason } from '../../timeline/reasons';
import { isClosed } from '../../timeline/timeline';
import { describeClusters, faultIn, HEADINGS } from '../headings';
import { linkTo } from '../../incident/link';
import type { Scope } from './threads';

const SECTION_LIMIT = 3000;
const HEADER_LIMIT = 150;
/** In bytes of JSON. Slack documents no such limit, but is reported to refuse messages from about 11,000 characters. */
const MESSAGE_LIMIT = 10_000;
const SHORTEST_SECTION = 100;
/** Distinct plans that one message shows. Only those shown can be approved from it. */
const MAX_PLANS = 5;

/** Every block is plain text, in which nothing can mention, link or format. */
const plainText = (text: string): object => ({ type: 'plain_text', text, emoji: false });

/** For `text`, which notifications show and Slack always reads for mentions and links. */
const escaped = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export const textMessage = (text: string): ChatMessage => ({
  text: escaped(cut(text, 500)),
  blocks: [{ type: 'section', text: plainText(cut(text, SECTION_LIMIT)) }],
});

function byPlan(members: Incident[]): Incident[][] {
  const groups = new Map<string, Incident[]>();
  for (const member of members) {
    const same = groups.get(member.plan?.hash ?? '') ?? [];
    groups.set(member.plan?.hash ?? '', same);
    same.push(member);
  }
  return [...groups.values()];
}

const byUrgency = (members: Incident[]): Incident[] =>
  HEADINGS.flatMap(([state]) => members.filter((member) => member.state === state));

const shownPlans = (members: Incident[]): Incident[][] =>
  byPlan(byUrgency(members).filter(({ plan, state }) => plan && state !== 'resolved')).slice(0, MAX_PLANS);

/** The incidents that a button acts on, and the seal that binds a press to them as they are now. */
export function offerOf(verb: Verb | 'pull-request', members: Incident[]): { incidents: Incident[]; seal: string } {
  if (verb === 'pull-request') return pullRequestOfferOf(members);
  const able = (verb === 'approve' ? shownPlans(members).flat() : members).filter(
    (member) => isOffered(verb, member) && !whyNotInGroup(verb, member) && !(verb === 'approve' && queueOf(member)),
  );
  const incidents = chosenFor(verb, able).slice(0, MAX_GROUP);
  // A cancel must work however far the runs have got since the message was drawn.
  const shown = verb === 'cancel' ? [] : incidents.map(({ id, plan, revision }) => [id, plan?.hash, revision]).sort();
  return { incidents, seal: digest([verb, shown], 20) };
}

/** The same for the button that asks for a pull request. */
function pullRequestOfferOf(members: Incident[]): { incidents: Incident[]; seal: string } {
  const incidents = members
    .filter((each) => !isInGit(each) && !whyNoPullRequest(each) && rejectionsOfFix(each).length === 0)
    .slice(0, MAX_GROUP);
  return { incidents, seal: digest(incidents.map(({ id, plan }) => [id, plan?.hash]).sort(), 20) };
}

const richText = (...parts: object[]): object => ({ type: 'rich_text', elements: parts });
const line = (...elements: object[]): object => ({ type: 'rich_text_section', elements });
const preformatted = (text: string): object =>
  richText({ type: 'rich_text_preformatted', elements: [{ type: 'text', text }] });

function pullRequestLinks(members: Incident[]): object[] {
  const links = distinct(members.flatMap(({ pullRequest: { state, url } = {} }) => (url ? { state, url } : [])));
  const lines = links
    .slice(0, MAX_PLANS)
    .map(({ state, url }) => line({ type: 'text', text: `Pull request, ${state}: ` }, { type: 'link', url }));
  return lines.length > 0 ? [richText(...lines)] : [];
}

const consoleLink = (url: string): object => richText(line({ type: 'link', url, text: 'Open in the console' }));

/** The buttons and links that not every message has. */
interface Offers {
  pullRequest: boolean;
  pause: boolean;
  publicUrl?: string;
}

const confirm = (title: string, text: string): object => ({
  title: plainText(title),
  text: plainText(text),
  confirm: plainText(title),
  deny: plainText('Cancel'),
});

const BUTTONS = {
  approve: { label: 'Approve', style: 'primary' },
  reject: { label: 'Reject' },
  undo: {
    label: 'Undo',
    confirm: confirm('Undo', 'Every repair of this fault is taken back, earlier ones too, and the fault will return.'),
  },
  cancel: { label: 'Cancel' },
  'pull-request': { label: 'Open a pull request' },
  pause: {
    label: 'Pause all repairs',
    style: 'danger',
    confirm: confirm('Pause', 'No new repair starts in any cluster until someone runs "fleetmend resume".'),
  },
};

function buttons(members: Incident[], { fingerprint, channel, from }: Scope, offers: Offers): object[] {
  function button(action: keyof typeof BUTTONS, seal = '', clusters = 1): object {
    const { label, ...options } = BUTTONS[action];
    const text = plainText(clusters > 1 ? `${label} for ${clusters} clusters` : label);
    const value = JSON.stringify({ version: 1, fingerprint, channel, from, seal });
    return { type: 'button', action_id: action, text, value, ...options };
  }
  const offered = [...VERBS, ...(offers.pullRequest ? (['pull-request'] as const) : [])].flatMap((verb) => {
    const { incidents, seal } = offerOf(verb, members);
    return incidents.length > 0 ? button(verb, seal, incidents.length) : [];
  });
  return !offers.pause || members.every(({ state }) => state === 'resolved') ? offered : [...offered, button('pause')];
}

/** Only where a plan holds more than was denied. */
function rightsNote({ id, plan, state }: Incident): string | undefined {
  const rights = shownRightsOf(plan);
  if (!rights.some(({ reason }) => reason)) return undefined;
  const how =
    state === 'awaiting-approval' ? [`To leave some out: fleetmend incident approve ${id} --without RIGHT`] : [];
  return [...describeGrants(rights), ...how].join('\n');
}

function renderWithin(sectionLimit: number, members: Incident[], scope: Scope, offers: Offers): ChatMessage {
  const ordered = byUrgency(members);
  const lead = ordered[0] as Incident;
  const { summary, owner, advice, fix, workloads = [] } = descriptionOf(lead);
  const affected = workloads.length > 0 && lead.state !== 'resolved' ? some(workloads.map(describeState), 5, '\n') : '';
  const command = (incident: Incident): string => `fleetmend incident show ${incident.id}`;

  /** YAML that was cut short could still be applied, and would then mean something else. */
  const wholeOrNothing = (yaml: string, limit: number, { id }: Incident): string =>
    yaml.length <= limit ? yaml : `# This fix is too long to show here. To print it, run: fleetmend incident fix ${id}`;
  const section = (text: string, about = lead): object => ({
    type: 'section',
    text: plainText(cut(text, sectionLimit, `...\nThe rest: ${command(about)}`)),
  });
  const isStillFailing = lead.state === 'repaired' && members.some((each) => recoveryOf(each)?.is === 'overdue');
  const title = isStillFailing
    ? 'Still failing after its repair'
    : HEADINGS.find(([state]) => state === lead.state)?.[1];
  const heading = `${title}: ${faultIn(lead, members.length)}`;
  const link = linkTo(offers.publicUrl, lead.fingerprint);

  const where = HEADINGS.flatMap(([state]) => {
    const those = ordered.filter((member) => member.state === state);
    if (!those[0]) return [];
    const why = describeReason(those[0].reason);
    return `${state} in ${describeClusters(those)}. ${why === summary ? '' : cut(why, 400)}`.trim();
  });
  const plans = shownPlans(members).flatMap((same, _, all) => {
    const [first] = same as [Incident];
    const title = `${same.every(({ state }) => state === 'repaired') ? 'Done' : 'Plan'}${all.length > 1 ? ` in ${some(same.map(({ cluster }) => cluster))}` : ''} (${first.plan?.hash}):`;
    const risks = [...new Set(same.flatMap(({ description }) => description.risks?.map(textOf) ?? []))];
    const steps = section(
      [title, ...(first.plan?.steps ?? []).map((step) => `• ${describeStep(step)}`)].join('\n'),
      first,
    );
    const notes = [rightsNote(first), risks.length > 0 && `Risk: ${risks.join(' ')}`];
    return [steps, ...notes.flatMap((note) => (note ? section(note, first) : []))];
  });
  const lasting = fix &&
    !isFixedByOthers(lead) && [
      section(`Lasting fix${owner ? `, in the ${owner}` : ''}: ${fix.note}`),
      preformatted(wholeOrNothing(fix.edits ? diffOf(fix.edits) : yamlOf(fix), Math.min(sectionLimit, 1500), lead)),
    ];
  const rejections = ordered.flatMap((member) => {
    const why = isOffered('approve', member) && whyNotInGroup('approve', member);
    return why ? `In ${member.cluster}: ${why}` : [];
  });
  const actions = buttons(members, scope, offers);
  const footer =
    members.length > 1
      ? `${counted(members.length, 'incident')}: fleetmend incident show ${lead.fingerprint}`
      : command(lead);
  return {
    text: escaped(cut(`${heading}. ${summary}`, 500)),
    blocks: [
      { type: 'header', text: plainText(cut(heading, HEADER_LIMIT)) },
      section(summary),
      ...(affected ? [section(members.length > 1 ? `In ${lead.cluster}:\n${affected}` : affected)] : []),
      section(where.join('\n')),
      ...(advice && !isClosed(lead) ? [section(`What to do: ${advice}`)] : []),
      ...(rejections.length > 0 ? [section(rejections.slice(0, MAX_PLANS).join('\n'))] : []),
      ...plans,
      ...(lasting || []),
      ...pullRequestLinks(members),
      ...(link ? [consoleLink(link)] : []),
      ...(actions.length > 0 ? [{ type: 'actions', elements: actions }] : []),
      { type: 'context', elements: [plainText(footer)] },
    ],
  };
}

/** One message for all the incidents of one fingerprint. `members` is never empty. The longest sections are cut until it fits. */
export function render(members: Incident[], scope: Scope, offers: Offers): ChatMessage {
  for (let limit = SECTION_LIMIT; ; limit = Math.max(Math.floor(limit * 0.7), SHORTEST_SECTION)) {
    const message = renderWithin(limit, members, scope, offers);
    if (limit === SHORTEST_SECTION || Buffer.byteLength(JSON.stringify(message)) <= MESSAGE_LIMIT) return message;
  }
}
