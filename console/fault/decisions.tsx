import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Action } from '../../shared/domain/queries/next-actions';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { Notice } from '../components/states';
import { useAction } from '../use-data';
import { clusterWords } from '../words';
import { ACTION_WORDS, firstChoiceOf, type Question, questionOf, recheck } from './choices';
import { DecisionDialog } from './decision-dialog';

const RECHECK_NOTICE_MS = 10_000;

const REFUSAL_WORDS: Partial<Record<Action, string>> = {
  approve: 'You cannot approve it.',
  undo: 'It cannot be undone.',
  'pull-request': 'You cannot open a pull request.',
};

interface Props {
  incident: IncidentView;
  group: IncidentView[];
  /** False while the plan on screen has changed, and has not been read again. */
  mayApprove: boolean;
}

function labelOf(action: Action, { state, rollout }: IncidentView): string {
  if (action === 'approve' && rollout) return 'Repair now, ahead of its wave';
  return action === 'approve' && state === 'failed' ? 'Approve again' : ACTION_WORDS[action].label;
}

/** One button for each action. Its dialog asks which clusters it is for. */
export function Decisions({ incident, group, mayApprove }: Props): JSX.Element {
  const { main, others, unavailable } = incident.next;
  const [question, setQuestion] = useState<Question>();
  const rechecking = useAction();
  const [recheckedRevision, setRecheckedRevision] = useState<number>();
  useEffect(() => {
    const timer = setTimeout(() => setRecheckedRevision(undefined), RECHECK_NOTICE_MS);
    return () => clearTimeout(timer);
  }, [recheckedRevision]);

  function press(asked: Question): void {
    if (asked.action !== 'recheck' || asked.members.length > 1) setQuestion(asked);
    else void rechecking.run(() => recheck([incident]).finally(() => setRecheckedRevision(incident.revision)));
  }
  function buttonFor(action: Action): JSX.Element | false {
    const asked = questionOf(action, incident, group);
    const saysWhere = action === main && action !== 'pull-request' && group.length > 1;
    return (
      (action !== 'approve' || mayApprove) && (
        <button
          key={action}
          type="button"
          class={action === main ? 'primary' : 'plain'}
          disabled={action === 'recheck' && rechecking.isBusy}
          onClick={() => press(asked)}
        >
          {labelOf(action, incident)}
          {saysWhere && ` in ${clusterWords(firstChoiceOf(asked))}`}
        </button>
      )
    );
  }
  // Why there is no pull request is said beside the lasting fix.
  const refusals = unavailable.filter(({ action }) => action !== 'pull-request' || !incident.fix);
  return (
    <>
      <div class="buttons actions">{[...(main ? [main] : []), ...others].map(buttonFor)}</div>
      {refusals.map(({ action, why }) => (
        <p key={action} class="muted">
          {REFUSAL_WORDS[action]} {why}
        </p>
      ))}
      {recheckedRevision === incident.revision && (
        <Notice tone={rechecking.error ? 'bad' : 'busy'}>
          {rechecking.error ?? (incident.busy ? 'It is being rechecked.' : 'It was rechecked, and is as shown here.')}
        </Notice>
      )}
      {question && <DecisionDialog question={question} group={group} onClose={() => setQuestion(undefined)} />}
    </>
  );
}
