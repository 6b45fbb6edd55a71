import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Verb } from '../../shared/domain/incident/refusals';
import type { IncidentView } from '../../shared/domain/queries/view';
import { change } from '../api';
import { Confirmation } from '../components/dialog';
import { Bullets, StateBadge } from '../components/parts';
import { Notice, Warnings } from '../components/states';
import { clusterWords, isAlert, repairWords, targetWords } from '../words';
import { placeOf, RightKind, rightGroups } from './plan';

export const VERB_WORDS: Record<Verb, { label: string; effect: string }> = {
  approve: { label: 'Approve', effect: 'This allows the plan below, and no other.' },
  reject: {
    label: 'Reject',
    effect:
      'Nothing is written, and the rejection is remembered: later plans leave these rights out until a person lifts it.',
  },
  cancel: {
    label: 'Cancel',
    effect: 'The repair is stopped, and what it has written is taken back. That counts as a rejection.',
  },
  undo: {
    label: 'Undo',
    effect:
      'Every repair of this fault is taken back, earlier ones too. The fault returns, unless its lasting fix is in place.',
  },
};

/** What was on screen when the button was pressed. The decision is sent for this, and never for what has come since. */
export interface Question {
  verb: Verb;
  shown: IncidentView;
  /** Set for a group. */
  members?: IncidentView[];
}

const toggled = (items: string[], item: string): string[] =>
  items.includes(item) ? items.filter((each) => each !== item) : [...items, item];

function RightsChoice({
  shown,
  without,
  onChange,
}: {
  shown: IncidentView;
  without: string[];
  onChange(without: string[]): void;
}): JSX.Element {
  return (
    <fieldset>
      <legend>Rights to grant. One that you leave out is remembered as a rejection.</legend>
      {rightGroups(shown.plan?.rights ?? [])
        .flatMap(({ rights }) => rights)
        .map((right) => (
          <label key={right.description + right.namespace} class="check">
            <input
              type="checkbox"
              checked={!without.includes(right.description)}
              onChange={() => onChange(toggled(without, right.description))}
            />
            <span>
              <code>{right.description}</code> {placeOf(right)}
            </span>
            <RightKind denied={right.denied} />
          </label>
        ))}
    </fieldset>
  );
}

function ClusterChoice({
  members,
  chosen,
  onChange,
}: {
  members: IncidentView[];
  chosen: string[];
  onChange(ids: string[]): void;
}): JSX.Element {
  const isAll = chosen.length === members.length;
  return (
    <fieldset class="scrolling">
      <legend>
        Clusters{' '}
        <button type="button" class="plain" onClick={() => onChange(isAll ? [] : members.map(({ id }) => id))}>
          {isAll ? 'Choose none' : 'Choose all'}
        </button>
      </legend>
      {members
        .toSorted((a, b) => a.cluster.localeCompare(b.cluster))
        .map(({ id, cluster, state }) => (
          <label key={id} class="check">
            <input type="checkbox" checked={chosen.includes(id)} onChange={() => onChange(toggled(chosen, id))} />
            <span>{cluster}</span>
            <StateBadge state={state} />
          </label>
        ))}
    </fieldset>
  );
}

export const Lifted = ({ rejections }: Pick<IncidentView, 'rejections'>): JSX.Element => (
  <Warnings of={rejections.map(({ summary }) => `This lifts an earlier rejection. ${summary}`)} />
);

function send(
  { verb, shown }: Question,
  group: IncidentView[] | undefined,
  body: { without?: string[]; reason?: string },
): Promise<unknown> {
  if (group) {
    const plans = Object.fromEntries(group.map(({ id, plan }) => [id, plan?.hash ?? null]));
    return change('POST', `/v1/groups/${shown.fingerprint}/${verb}`, { ...body, plans });
  }
  // A cancel is meant for whatever the run has come to.
  const pinned = verb === 'cancel' ? {} : { planHash: shown.plan?.hash, revision: shown.revision };
  return change('POST', `/v1/incidents/${shown.id}/${verb}`, { ...body, ...pinned });
}

export function DecisionDialog({
  question,
  group,
  onClose,
}: {
  question: Question;
  group: IncidentView[];
  onClose(): void;
}): JSX.Element {
  const { verb, shown, members } = question;
  // A yes is not also a retry of what has failed, unless the person chooses that.
  const [ids, setIds] = useState(
    () => members?.flatMap(({ id, state }) => (verb === 'approve' && state === 'failed' ? [] : id)) ?? [],
  );
  const [without, setWithout] = useState<string[]>([]);
  const chosen = members?.filter(({ id }) => ids.includes(id));
  const subjects = chosen ?? [shown];
  const latest = new Map(group.map((each) => [each.id, each]));
  const hasChanged = verb !== 'cancel' && subjects.some(({ id, plan }) => latest.get(id)?.plan?.hash !== plan?.hash);
  const overtaken = verb === 'approve' && subjects.find(({ id, revision }) => latest.get(id)?.revision !== revision);
  const refusals = group.flatMap((each) =>
    members && !members.some(({ id }) => id === each.id) && each.rejections.some(({ againstPlan }) => againstPlan)
      ? each.cluster
      : [],
  );
  const { rights = [], steps = [] } = shown.plan ?? {};
  const isSilencing = isAlert(shown.repair);
  const label = isSilencing ? 'Silence' : VERB_WORDS[verb].label;
  const where = chosen ? clusterWords(chosen) : shown.cluster === '*' ? 'the fleet' : shown.cluster;
  const approvals = Math.max(...subjects.map(({ rule }) => rule?.approvals ?? 1));

  return (
    <Confirmation
      title={`${label} in ${where}?`}
      confirm={`${label}${without.length > 0 ? ' in part' : ''} in ${where}`}
      isDangerous={verb !== 'approve'}
      takesReason
      objection={
        (hasChanged && 'The plan has changed since you opened this. Go back, and read the new one.') ||
        (overtaken && `It has changed in ${overtaken.cluster} since you opened this. Go back, and look at it again.`) ||
        (subjects.length === 0 && 'Choose at least one cluster.') ||
        (without.length > 0 &&
          rights.every(({ denied, description }) => !denied || without.includes(description)) &&
          'That leaves out every right that was denied. To grant none of them, reject the plan.')
      }
      onConfirm={(reason) => send(question, chosen, { reason, without: without.length > 0 ? without : undefined })}
      onClose={onClose}
    >
      <p>
        <b>
          {isSilencing ? shown.summary : `${repairWords(shown.repair)}: ${shown.target.kind} ${targetWords(shown)}.`}
        </b>{' '}
        {isSilencing ? 'Nobody hears of this again until it has cleared.' : VERB_WORDS[verb].effect}
        {verb === 'approve' &&
          members &&
          ' It goes in waves, and in each one cluster is repaired and checked before the rest.'}
        {verb === 'approve' && approvals > 1 && ` Policy asks for ${approvals} different approvers.`}
      </p>
      {verb === 'approve' && refusals.length > 0 && (
        <Notice tone="warn">Someone said No in {refusals.join(', ')}, so it is not tried there first.</Notice>
      )}
      {members && <ClusterChoice members={members} chosen={ids} onChange={setIds} />}
      {verb === 'approve' && !members && (
        <>
          {shown.rollout && (
            <Notice tone="warn">It is waiting for its wave. This repairs it now, ahead of the soak.</Notice>
          )}
          <Lifted rejections={shown.rejections.filter(({ againstPlan }) => againstPlan)} />
        </>
      )}
      {verb === 'approve' &&
        (rights.length > 0 ? (
          <RightsChoice shown={shown} without={without} onChange={setWithout} />
        ) : (
          <Bullets of={steps.map(({ description }) => description)} />
        ))}
      {verb === 'approve' && shown.risks.length > 0 && (
        <p>
          <b>Risks:</b> {shown.risks.join(' ')}
        </p>
      )}
      {verb === 'undo' && !members && <Bullets of={shown.inPlace} />}
    </Confirmation>
  );
}
