import { randomId, some } from '../../../util/text';
import { MINUTE, SECOND } from '../../../util/time';
import type { Incident } from '../../incidents/incident';
import { groupOf } from '../../incidents/queries';
import type { Policy } from '../../policy/schema';
import type { Sink } from '../../policy/sinks';
import type { CorePorts } from '../../ports';
import type { Change } from '../../store/timeline';
import { type Attempt, CLAIM } from '../paced-work';
import { type Cause, causeIn, causeOf, pageOf } from './conditions';
import { changed, type Delivery, deliveries, deliveryId, newDelivery } from './deliveries';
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
      !standing?.conditions.includes(seen.condition) && {
        sighting: { condition: seen.condition, page: pageOf(sink, [seen], now) },
        taken: { incident: seen.incident.id, firstSeen: seen.incident.firstSeen, sequence },
      };
    // A thousand clusters announce one fault at once, and only the first needs to write.
    if (!sighted && reviewAt <= now + GATHER) return current;
    return changed(delivery, { ...sighted, reviewAt: Math.min(reviewAt, now + GATHER) }, now);
  });
}

function resolutionOf(page: Page, matched: Incident[]): Page {
  const [last] = matched.toSorted((a, b) => b.since - a.since);
  const states = [...new Set(matched.map(({ state, ignored }) => (ignored ? 'ignored' : state)))];
  return {
    ...page,
    action: 'resolve',
    title: page.title.replace(/^[^:]*/, last ? `Now ${some(states)}` : 'No longer reported here'),
    reason: last?.reason.slice(0, 1000) ?? "The sink's match no longer takes this fault.",
    advice: undefined,
  };
}

/** What brings a sink from the page that stands to the one that should. */
function compare(sink: Sink, delivery: Delivery, matched: Incident[], now: number): [Page[], Delivery['standing']] {
  const causes = matched.flatMap((incident): Cause | [] => causeOf(sink, incident, now) ?? []);
  const conditions = causes.map(({ condition }) => condition);
  const pages: Page[] = [];
  let { standing } = delivery;
  function trigger(page: Page, told: string[]): void {
    const its = { ...page, since: standing?.page.since ?? now };
    standing = { page: its, conditions: [...new Set([...(standing?.conditions ?? []), ...told])], sentAt: now };
    pages.push(its);
  }
  const isUntold = (condition: string): boolean => !standing?.conditions.includes(condition);
  const { sighting, pending } = delivery;
  const hasPassed = sighting && !conditions.includes(sighting.condition) && isUntold(sighting.condition);
  // An alarm that became a failure, or a failure that became an alarm, is one piece of news.
  if (hasPassed && !conditions.some(isUntold)) trigger(sighting.page, [sighting.condition]);

  const { repeatMs = Infinity } = typeOf(sink).paging ?? {};
  const isRepeatDue = standing && pending.length === 0 && standing.sentAt + repeatMs <= now;
  const news = repeatMs === Infinity ? causes.filter(({ condition }) => isUntold(condition)) : causes;
  if (causes.length > 0 && (conditions.some(isUntold) || isRepeatDue)) trigger(pageOf(sink, news, now), conditions);
  if (causes.length > 0 || !standing) return [pages, standing];
  const hasToldOfEnd = standing.conditions.some((each) => each === 'repaired' || each === 'resolved');
  return [hasToldOfEnd ? pages : [...pages, resolutionOf(standing.page, matched)], undefined];
}

/** Queues a trigger for a condition that is new, and a resolution once no incident of the fault has one. */
export async function reviewPage(
  ports: CorePorts,
  policy: Policy,
  sink: Sink,
  { subject }: Delivery,
  { save }: Attempt<Delivery>,
): Promise<Delivery | undefined> {
  // Before the incidents are read, so that whatever changes from here on asks for another review.
  const ifCutOff = ports.now() + CLAIM;
  const before = await save(() => ({ reviewAt: ifCutOff }));
  if (!before) return undefined;
  const matched = await matchedBy(ports, policy, sink, await groupOf(ports, subject));
  const now = ports.now();
  const [pages, standing] = compare(sink, before, matched, now);
  const messages = pages.map((content) => ({ id: randomId(), at: now, content }));
  const nextAt = standing && now + Math.min(REVIEW_EVERY, typeOf(sink).paging?.repeatMs ?? Infinity);
  return save((current) =>
    changed(
      current,
      {
        standing,
        pending: [...current.pending, ...messages],
        sighting: before.sighting ? undefined : current.sighting,
        reviewAt: current.reviewAt === ifCutOff ? nextAt : current.reviewAt,
      },
      now,
    ),
  );
}
