import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Verb } from '../../shared/domain/incident/refusals';
import type { IncidentView } from '../../shared/domain/queries/view';
import { call, change } from '../api';
import { Confirmation } from '../components/dialog';
import { Notice } from '../components/states';
import { useSession } from '../session';
import { useAction } from '../use-data';
import { clusterWords, counted, isAlert } from '../words';
import { DecisionDialog, Lifted, type Question, VERB_WORDS } from './decision-dialog';

interface Props {
  incident: IncidentView;
  group: IncidentView[];
  /** False while the plan on screen has changed and has not been read again, and where nothing may be written. */
  mayApprove: boolean;
}

export function Decisions({ incident, group, mayApprove }: Props): JSX.Element | null {
  const { me } = useSession();
  const [question, setQuestion] = useState<Question | { verb: 'pull-request'; revision: number }>();
  const [recheck, [rechecked, setRechecked]] = [useAction(), useState<string>()];
  if (!incident.mayDecide)
    return incident.actions.length > 0 || incident.state === 'awaiting-approval' ? (
      <p class="muted">You may look at this, and not decide on it.</p>
    ) : null;

  const awaitsAnother = ({ partialApprovals, rule }: IncidentView): boolean =>
    partialApprovals.length < (rule?.approvals ?? 1) &&
    partialApprovals.some(({ by, expiresAt }) => by === me.name && Date.parse(expiresAt) > Date.now());
  const takes = (verb: Verb, each: IncidentView): boolean =>
    Boolean(each.mayDecide) && each.actions.includes(verb) && !(verb === 'approve' && awaitsAnother(each));
  /** An approval reaches only clusters with the very plan that is on screen, and lifts no No. */
  const peersFor = (verb: Verb): IncidentView[] =>
    group.filter(
      (each) =>
        takes(verb, each) &&
        (verb !== 'approve' ||
          (each.plan?.hash === incident.plan?.hash &&
            !each.rollout &&
            !each.rejections.some(({ againstPlan }) => againstPlan))),
    );
  const askAgain = (those: IncidentView[]): Promise<void> =>
    recheck.run(async () => {
      for (const [at, { id }] of those.entries())
        await (at === those.length - 1 ? change : call)('POST', `/v1/incidents/${id}/recheck`, {});
      setRechecked(
        `Asked for a recheck in ${counted(those.length, 'cluster')}, at ${new Date().toLocaleTimeString()}. If anything has changed, it shows here.`,
      );
    });
  const recheckable = group.filter((each) => each.mayDecide && each.state !== 'resolved');

  const labelOf = (verb: Verb): string =>
    verb === 'reject' && isAlert(incident.repair) ? 'Silence' : VERB_WORDS[verb].label;
  const reachesOthers = (those: IncidentView[]): boolean => those.some(({ id }) => id !== incident.id);
  const verbs = (Object.keys(VERB_WORDS) as Verb[]).filter((verb) => verb !== 'approve' || mayApprove);
  const forGroup = verbs.filter((verb) => reachesOthers(peersFor(verb)));
  const here = group.length > 1 ? ' here' : '';

  return (
    <>
      <div class="buttons">
        {forGroup.map((verb) => (
          <button
            key={verb}
            type="button"
            class={verb === 'approve' ? 'primary' : undefined}
            onClick={() => setQuestion({ verb, shown: incident, members: peersFor(verb) })}
          >
            {labelOf(verb)} in {clusterWords(peersFor(verb))}
          </button>
        ))}
        {reachesOthers(recheckable) && (
          <button type="button" disabled={recheck.isBusy} onClick={() => askAgain(recheckable)}>
            Recheck in {clusterWords(recheckable)}
          </button>
        )}
      </div>
      <div class="buttons">
        {verbs
          .filter((verb) => takes(verb, incident))
          .map((verb) => (
            <button
              key={verb}
              type="button"
              class={verb === 'approve' && !forGroup.includes(verb) && !incident.rollout ? 'primary' : undefined}
              onClick={() => setQuestion({ verb, shown: incident })}
            >
              {labelOf(verb) + here}
            </button>
          ))}
        <button type="button" disabled={recheck.isBusy} onClick={() => askAgain([incident])}>
          Recheck{here}
        </button>
        {incident.mayOpenPullRequest && (
          <button type="button" onClick={() => setQuestion({ verb: 'pull-request', revision: incident.revision })}>
            Open a pull request
          </button>
        )}
      </div>
      {recheck.error ? (
        <Notice tone="bad">{recheck.error}</Notice>
      ) : (
        rechecked && <Notice tone="busy">{rechecked}</Notice>
      )}
      {question?.verb === 'pull-request' ? (
        <Confirmation
          title={`Open a pull request for ${incident.cluster}?`}
          confirm="Open it"
          objection={
            question.revision !== incident.revision &&
            'The incident has changed since you opened this. Go back, and look at it again.'
          }
          onConfirm={() => change('POST', `/v1/incidents/${incident.id}/pull-request`, { revision: question.revision })}
          onClose={() => setQuestion(undefined)}
        >
          <p>The lasting fix goes to the repository that the policy names. Nothing is written in the cluster.</p>
          <Lifted rejections={incident.rejections.filter(({ againstFix }) => againstFix)} />
        </Confirmation>
      ) : (
        question && <DecisionDialog question={question} group={group} onClose={() => setQuestion(undefined)} />
      )}
    </>
  );
}
