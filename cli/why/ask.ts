import type { WhyAnswer } from '../../shared/engine/why/answer';
import { answerUsedBy, type UsedByAnswer, type UsedByQuestion } from '../../shared/engine/why/used-by';
import { answerWhy, type WhyQuestion } from '../../shared/engine/why/why';
import { type ClusterOptions, openCluster } from './cluster';

// The two questions as functions. They print nothing, return what --json prints, and throw for bad input.

export type WhyOptions = ClusterOptions & Omit<WhyQuestion, 'namespace' | 'now'>;
export type UsedByOptions = ClusterOptions & Omit<UsedByQuestion, 'namespace'>;

export async function why(options: WhyOptions): Promise<WhyAnswer> {
  const { cluster, namespace } = await openCluster(options);
  return answerWhy(cluster, { ...options, namespace, now: Date.now() });
}

export async function usedBy(options: UsedByOptions): Promise<UsedByAnswer> {
  const { cluster, namespace } = await openCluster(options);
  return answerUsedBy(cluster, { ...options, namespace });
}
