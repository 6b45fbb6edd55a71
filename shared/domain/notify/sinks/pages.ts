import { randomId, some } from '../../../util/text';
import { MINUTE, SECOND } from '../../../util/time';
import type { Incident } from '../../incident/incident';
import { statusOf } from '../../incident/status';
import { STATUSES } from '../../incident/statuses';
import { isSnoozed } from '../../incident/transitions/on-snooze';
import type { Policy } from '../../policy/schema';
import { type Sink, sharedNameOf } from '../../policy/sinks';
import type { CorePorts } from '../../ports';
import { groupOf } from '../../queries/incidents';
import { nextOf } from '../../queries/next';
import type { Change } from '../../timeline/timeline';
import { headingOf } from '../headings';
import { type Attempt, CLAIM_MS } from '../paced-work';
import { type Cause, causeIn, causeOf, pageOf } from './conditions';
import { changed, type Delivery, deliveries, deliveryId, newDelivery, type Standing } from './deliveries';
import { matchedBy } from './matching';
import { typeOf } from './send';
import type { Page } from './sink-type';

/** Clusters that have a fault within this time of each other are all named in its page. */
const GATHER = 2 * SECOND;
/** For what changes with no announcement, such as an alarm that has stood long enough. */
const REVIEW_EVERY = 15 * MINUTE;

/** Has a fault's page compared with its incidents. `shown` is the incident as the sink sees it, if its match takes it. */
export async function requestReview(
  ports: CorePorts,
  sink: Sink,
  fingerprint: string,
  shown: Incident | undefined,
  changes: Change[],
): Promise<void> {
  const seen = shown && changes.map((change) => causeIn(sink, shown, change)).findLast(Boolean);
  const isCause = seen || (shown && causeOf(sink, shown, ports.now()));
  await deliveries.update(ports, deliveryId(sink, fingerprint), (current) => {
    const now = ports.now();
    if (!isCause && !current?.standing && !current?.reviewAt) return current;
    const delivery = current ?? newDelivery(sink, fingerprint, now);
    const { standing, sighting, taken, reviewAt = Infinity } = delivery;
    const sequence = changes.at(-1)?.sequence ?? 0;
    const isRepeat =
      taken?.incident === shown?.id && taken?.firstSeen === shown?.firstSeen && sequence <= (taken?.sequence ?? 0);
    const sighted = seen &&
      !sighting &&
      !isRepeat &&
      !standing?.told[seen.condition] && {
        sighting: { condition: seen.condition, page: pageOf(sink, [seen], now) },
        taken: { incident: seen.incident.id, firstSeen: seen.incident.firstSeen, sequence },
      };
    // A thousand clusters announce one fault at once, and only the first needs to write.
    if (!sighted && reviewAt <= now + GATHER) return current;
    return changed(delivery, { ...sighted, reviewAt: Math.min(reviewAt, now + GATHER) }, now);
  });
}

function resolutionOf(page: Page, matched: Incident[], now: number): Page {
  const ended = { ...page, action: 'resolve', advice: undefined } as const;
  const [last] = matched.toSorted((a, b) => b.since - a.since);
  if (!last)
    return {
      ...ended,
      title: `No longer reported here: ${page.title}`,
      reason: "The sink's match no longer takes this fault.",
    };
  const labels = new Set(matched.map((each) => (each.ignored ? 'Ignored' : STATUSES[statusOf(each)][0])));
  return {
    ...ended,
    title: `${headingOf(last, matched)}: ${some([...labels])}`,
    reason: nextOf(last, { now }).sentence,
  };
}

const isEnding = (condition: string): boolean => condition === 'repaired' || condition === 'resolved';

/** For each condition, the time at which its latest cause began. */
function latestOf(causes: Cause[]): Standing['told'] {
  const latest: Standing['told'] = {};
  for (const { condition, since } of causes) latest[condition] = Math.max(latest[condition] ?? 0, since);
  return latest;
}

/** The conditions that a page has told of, and that have held without a break since. */
function unbroken({ told }: Standing, causes: Cause[]): string[] {
  const hasEnded = causes.every(({ condition }) => isEnding(condition)) && !Object.keys(told).every(isEnding);
  return hasEnded ? [] : causes.flatMap(({ condition, since }) => (since <= (told[condition] ?? 0) ? condition : []));
}

/** What brings a sink from the page that stands to the one that should. */
function compare(
  policy: Policy,
  sink: Sink,
  delivery: Delivery,
  matched: Incident[],
  now: number,
): [Page[], Standing | undefined] {
  const { repeatMs = Infinity, isChat } = typeOf(sink).paging ?? {};
  const causes = matched.flatMap((incident): Cause | [] => causeOf(sink, incident, now) ?? []);
  const told = latestOf(causes);
  const pages: Page[] = [];
  let { standing } = delivery;
  const known = new Set(standing && unbroken(standing, causes));
  const news = causes.filter(({ condition }) => !known.has(condition));
  function trigger(page: Page): void {
    const fresh = { since: now, severity: page.severity, sharedName: sharedNameOf(sink, policy.sinks) };
    const { since, severity, sharedName } = standing?.page ?? fresh;
    standing = { page: { ...page, since, severity, sharedName }, told, sentAt: now };
    pages.push(standing.page);
  }
  function resolve(conditions: string[]): void {
    // In a chat, the next card or one that told of the repair has said it.
    const isSaid = isChat && (news.length > 0 || conditions.every(isEnding));
    if (standing && !isSaid) pages.push(resolutionOf(standing.page, matched, now));
    standing = undefined;
  }

  // A fault that left the sink's states and came back, as a repair that fails again does, wakes someone again.
  if (standing && known.size === 0) resolve(Object.keys(standing.told));
  const { sighting, pending, taken } = delivery;
  const isWanted = !matched.some((each) => each.id === taken?.incident && isSnoozed(each));
  // If there is other news, such as the failure that an alarm ended in, that tells of it too.
  if (sighting && isWanted && !told[sighting.condition] && news.length === 0) {
    trigger(sighting.page);
    if (causes.length === 0) resolve([sighting.condition]);
  }
  const isRepeatDue = standing && pending.length === 0 && standing.sentAt + repeatMs <= now;
  if (news.length > 0 || isRepeatDue) trigger(pageOf(sink, repeatMs === Infinity ? news : causes, now));
  return [pages, standing && { ...standing, told }];
}

/** Queues a trigger for a condition that is new, and a resolution once no incident of the fault has one. */
export async function reviewPage(
  ports: CorePorts,
  policy: Policy,
  sink: Sink,
  { subject }: Delivery,
  { save }: Attempt<Delivery>,
): Promise<Delivery> {
  // Before the incidents are read, so that whatever changes from here on asks for another review.
  const ifCutOff = ports.now() + CLAIM_MS;
  const before = await save(() => ({ reviewAt: ifCutOff }));
  const matched = await matchedBy(ports, policy, sink, await groupOf(ports, subject));
  const now = ports.now();
  const [pages, standing] = compare(policy, sink, before, matched, now);
  const messages = pages.map((content) => ({ id: randomId(), at: now, content }));
  const repeatAt = (standing?.sentAt ?? 0) + (typeOf(sink).paging?.repeatMs ?? Infinity);
  const nextAt = standing && Math.min(now + REVIEW_EVERY, repeatAt > now ? repeatAt : now + MINUTE);
  return save((current) => {
    const sighting = before.sighting ? undefined : current.sighting;
    const reviewAt = current.reviewAt === ifCutOff ? nextAt : current.reviewAt;
    return changed(current, { standing, pending: [...current.pending, ...messages], sighting, reviewAt }, now);
  });
}
