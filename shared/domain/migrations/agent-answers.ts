import { namespacesOf } from '../../engine/inspect/inspect';
import type { Description } from '../../engine/repairs/repair';
import type { Stored } from '../store/definition';
import { namespacesReportedIn, withMarkedTexts } from './descriptions';
import { withMentions, withUnknownMentions } from './timeline';

/** The result of an agent that marks no sentences, with marks. */
export function withMarks(op: string, result: Stored, { request }: Stored): Stored {
  if (['review', 'retire', 'renew'].includes(op)) return withUnknownMentions(result);
  if (op !== 'inspect') return result;
  const { mentions = [], ...outcome } = result;
  const reported = namespacesReportedIn(request?.evidence ?? []);
  const named = [...mentions, ...reported.filter((each) => !namespacesOf(request.subject).includes(each))];
  return outcome.verdict === 'healthy'
    ? { ...outcome, reason: withMentions(outcome.reason, named) }
    : withMarkedTexts(outcome as Description, named);
}

/** From format 1 to 2. A task holds its own answer, and those to the earlier questions of its pass. */
export function withMarkedAnswers({ answer, context, ...task }: Stored): Stored {
  const { question } = task;
  const earlier = Object.entries<Stored>(context?.results ?? {}).map(([key, result]) => [
    key,
    withMarks(key.split(' ')[0] ?? '', result, question),
  ]);
  return {
    ...task,
    answer: answer?.result ? { result: withMarks(question.op, answer.result, question) } : answer,
    context: context?.results ? { ...context, results: Object.fromEntries(earlier) } : context,
  };
}
