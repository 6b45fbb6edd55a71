import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { Confirmation } from '../components/dialog';
import { Bullets } from '../components/parts';
import { Notice, Warnings } from '../components/states';
import { Table } from '../components/table';
import { clusterWords } from '../words';
import { ACTION_WORDS, firstChoiceOf, isOnlyShown, type Question, send } from './choices';
import { STANDING_WORDS } from './details';
import { ClusterChoice, RightsChoice, SnoozeLength } from './dialog-fields';
import { grantedWithout } from './granted';

const NAMED_PAUSES = 3;

interface Props {
  question: Question;
  /** The fault's incidents as they are now. */
  group: IncidentView[];
  onClose(): void;
}

const Lifted = ({ rejections }: Pick<IncidentView, 'rejections'>): JSX.Element => (
  <Warnings of={rejections.map(({ summary }) => `This lifts an earlier rejection. ${summary}`)} />
);

function objectionTo({ question, group }: Props, chosen: IncidentView[], without: string[]): string | undefined {
  const { action, shown } = question;
  const latest = (id: string): IncidentView | undefined => group.find((each) => each.id === id);
  const isForPlan = action === 'approve' || action === 'reject' || action === 'undo';
  if (isForPlan && chosen.some(({ id, plan }) => latest(id)?.plan?.hash !== plan?.hash))
    return 'The plan has changed since you opened this. Go back, and read the new one.';
  const overtaken = chosen.find(({ id, revision }) => latest(id)?.revision !== revision);
  if (overtaken && (action === 'approve' || action === 'pull-request'))
    return `It has changed in ${overtaken.cluster} since you opened this. Go back, and look at it again.`;
  if (chosen.length === 0) return 'Choose at least one cluster.';
  return without.length > 0 && grantedWithout(shown.plan?.rights ?? [], without).length === 0
    ? 'That leaves out every right that was denied. To grant none of them, reject the plan.'
    : undefined;
}

/** What an approver should know about the clusters that they have chosen, and about the others. */
function ApprovalNotes({ question, group, chosen }: Omit<Props, 'onClose'> & { chosen: IncidentView[] }): JSX.Element {
  const { shown } = question;
  const isAlone = isOnlyShown(question, chosen);
  const isChosen = ({ id }: IncidentView): boolean => chosen.some((each) => each.id === id);
  const rejected = group.filter((each) => !isChosen(each) && each.rejections.some(({ againstPlan }) => againstPlan));
  const waits = group.filter(isChosen).flatMap(({ next }) => next.waitsFor);
  const pauses = [...new Set(waits.flatMap(({ code, sentence }) => (code === 'pause' ? sentence : [])))];
  const approvals = Math.max(1, ...chosen.map(({ rule }) => rule?.approvals ?? 1));
  return (
    <>
      {(!isAlone || approvals > 1) && (
        <p>
          {!isAlone && 'It goes in waves. In each wave, one cluster is repaired and checked before the rest. '}
          {approvals > 1 && `Policy asks for ${approvals} different approvers.`}
        </p>
      )}
      <Warnings of={pauses.slice(0, NAMED_PAUSES)} />
      {rejected.length > 0 && (
        <Notice tone="warn">It was rejected in {clusterWords(rejected)}, so it is not tried there first.</Notice>
      )}
      {shown.rollout && (
        <Notice tone="warn">It is waiting for its wave. This repairs it now, ahead of the soak.</Notice>
      )}
      <Lifted rejections={shown.rejections.filter(({ againstPlan }) => againstPlan)} />
    </>
  );
}

function UndoneObjects({ of: { patchObjects, cluster } }: { of: IncidentView }): JSX.Element {
  const after = ({ standing, afterUndo }: IncidentView['patchObjects'][number]): string =>
    standing === 'changed' || standing === 'adopted' ? 'It may be left as it is' : afterUndo;
  return (
    <Table
      rows={patchObjects.filter(({ standing }) => standing !== 'deleted' && standing !== 'taken-back')}
      keyOf={({ object, afterUndo }) => object + afterUndo}
      columns={{
        [`In ${cluster}`]: ({ object }) => <code>{object}</code>,
        Now: ({ standing }) => STANDING_WORDS[standing][0],
        Afterwards: after,
      }}
    />
  );
}

export function DecisionDialog(props: Props): JSX.Element {
  const { question, group, onClose } = props;
  const { action, shown, members } = question;
  const [ids, setIds] = useState(() => firstChoiceOf(question).map(({ id }) => id));
  const [without, setWithout] = useState<string[]>([]);
  const [length, setLength] = useState('1d');
  const chosen = members.filter(({ id }) => ids.includes(id));
  const { rights = [], steps = [] } = shown.plan ?? {};
  const { label, effect } = ACTION_WORDS[action];
  const where = `${action === 'pull-request' ? 'for' : 'in'} ${clusterWords(chosen)}`;
  const isInPart = without.length > 0;
  return (
    <Confirmation
      title={`${label} ${where}?`}
      confirm={action === 'pull-request' ? 'Open it' : `${label}${isInPart ? ' in part' : ''} ${where}`}
      isDangerous={action === 'reject' || action === 'cancel' || action === 'undo'}
      takesReason={action !== 'pull-request' && action !== 'recheck'}
      objection={objectionTo(props, chosen, without)}
      onConfirm={(reason) => send(question, chosen, { reason, length, without: isInPart ? without : undefined })}
      onClose={onClose}
    >
      <p>
        <b>{shown.headline.title}.</b> {effect}
      </p>
      {action === 'approve' && <ApprovalNotes question={question} group={group} chosen={chosen} />}
      {action === 'pull-request' && <Lifted rejections={shown.rejections.filter(({ againstFix }) => againstFix)} />}
      {action === 'approve' && shown.risks.length > 0 && (
        <p>
          <b>Risks of the whole plan:</b> {shown.risks.join(' ')}
        </p>
      )}
      {members.length > 1 && <ClusterChoice members={members} chosen={ids} onChange={setIds} />}
      {action === 'approve' && rights.length > 0 && (
        <RightsChoice rights={rights} without={without} onChange={setWithout} />
      )}
      {action === 'approve' && rights.length === 0 && <Bullets of={steps.map(({ description }) => description)} />}
      {action === 'snooze' && <SnoozeLength length={length} onChange={setLength} />}
      {action === 'undo' && ids.includes(shown.id) && <UndoneObjects of={shown} />}
    </Confirmation>
  );
}
