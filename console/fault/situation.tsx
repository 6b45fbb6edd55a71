import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Wait } from '../../shared/domain/queries/next-waits';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { Card } from '../components/parts';
import { Notice, Warnings } from '../components/states';
import { StatusBadge } from '../components/status';
import { clusterUrl } from '../location';
import { causeWords, clusterWords, inLocalTime, type Tone } from '../words';
import { Decisions } from './decisions';

/** The waits that are set apart as notices. The page of the cluster says more about those that are its own. */
const NOTICES: Partial<Record<Wait['code'], { tone: Tone; isClusters?: true }>> = {
  pause: { tone: 'warn', isClusters: true },
  cluster: { tone: 'warn', isClusters: true },
  forge: { tone: 'warn' },
  snooze: { tone: 'quiet' },
};

/** Whether the plan is another than the one that was first on screen, until the reader says that they have read it. */
function usePlanChange({ id, plan }: IncidentView): [hasChanged: boolean, acknowledge: () => void] {
  const [seen, setSeen] = useState({ id, hash: plan?.hash });
  const now = { id, hash: plan?.hash };
  if (seen.id !== id) setSeen(now);
  return [seen.id === id && plan !== undefined && seen.hash !== plan.hash, () => setSeen(now)];
}

/** The rejections that an approver should know of. */
const rejectionsIn = ({ rejections, partialApprovals }: IncidentView): string[] =>
  rejections
    .filter(({ againstPlan }) => againstPlan || partialApprovals.length > 0)
    .map((each) => (each.againstPlan ? each.summary : `${each.by} left these rights out: ${each.rights.join(', ')}.`));

function Waits({ incident: { next, cluster, headline } }: { incident: IncidentView }): JSX.Element {
  const sentencesOf = (waits: Wait[]): string[] => waits.map(({ sentence }) => sentence);
  const notices = next.waitsFor.filter(({ code }) => NOTICES[code]);
  const lines = [...new Set([next.sentence, ...sentencesOf(next.waitsFor)])].filter(
    (line) => line !== headline.cause && !sentencesOf(notices).includes(line),
  );
  return (
    <>
      <p class="muted" aria-live="polite">
        {inLocalTime(lines.join(' '))}
      </p>
      {notices.map((wait) => (
        <Notice
          key={wait.code}
          tone={NOTICES[wait.code]?.tone ?? 'warn'}
          action={NOTICES[wait.code]?.isClusters && <a href={clusterUrl(cluster)}>Go to {cluster}</a>}
        >
          {inLocalTime(wait.sentence)}
        </Notice>
      ))}
    </>
  );
}

/** The cause, what the fault waits for, and what the reader can do. */
export function Situation({ incident, group }: { incident: IncidentView; group: IncidentView[] }): JSX.Element {
  const { headline, next, advice, actions } = incident;
  const [hasChanged, acknowledge] = usePlanChange(incident);
  const mustRead = hasChanged && actions.includes('approve');
  const isOver = next.tone === 'good';
  const readButton = (
    <button type="button" onClick={acknowledge}>
      I have read the new plan
    </button>
  );
  return (
    <Card
      title={`What ${isOver ? 'was' : 'is'} wrong in ${clusterWords([incident])}`}
      aside={<StatusBadge of={next} />}
    >
      <p class="lead">{causeWords(headline.cause, [incident.state])}</p>
      {advice && !isOver && (
        <p>
          <b>What to do:</b> {inLocalTime(advice)}
        </p>
      )}
      <Waits incident={incident} />
      {next.needsPerson && <Warnings of={rejectionsIn(incident)} />}
      {mustRead && (
        <Notice tone="warn" action={readButton}>
          <b>The plan changed while this page was open.</b> Read it again, below, before you approve it.
        </Notice>
      )}
      <Decisions key={incident.id} incident={incident} group={group} mayApprove={!mustRead} />
      {group.length > 1 && (
        <a class="when-narrow" href="#clusters">
          See all {group.length} clusters that have it
        </a>
      )}
    </Card>
  );
}
