import type { SecretSource } from '../../engine/clues/secret-sources';
import type { Versions } from '../../engine/credentials/changes';
import type { ResultOf } from '../../engine/protocol/messages';
import type { QuestionOf } from '../../engine/protocol/questions';
import type { Subject } from '../../engine/repairs/repair';
import type { Run } from '../../engine/steps/run';

/** An incident, as far as the engine needs to know it. */
export interface RunOwner extends Subject {
  id: string;
}

/**
 * The engine's work in one cluster, whether it is done in this process or by the cluster's agent. An agent may take a
 * while, so a call gives nothing if it has not answered in time. The question then stands, and a later call takes the answer.
 */
export interface ClusterEngine {
  connection: 'direct' | 'agent';
  /** Throws `ClusterDown` unless work can be done there. */
  probe(): Promise<void>;
  /** What is unreachable or not permitted. Rights are asked for one namespace, or else for all. */
  check(namespace: string | undefined): Promise<ResultOf<'check'> | undefined>;
  listOwnObjects(waitMs: number): Promise<ResultOf<'listOwn'> | undefined>;
  /** It does not wait for an agent. */
  leaveEvents(question: QuestionOf<'leaveEvents'>): Promise<ResultOf<'leaveEvents'> | undefined>;
  /** What has become of some runs' work, for showing. */
  review(
    owner: RunOwner,
    runs: Run[],
    secretSources: SecretSource[],
    waitMs: number,
  ): Promise<ResultOf<'review'> | undefined>;
  /**
   * `isUnderWay` is set if this scan was begun before. It does not wait for an agent. With `knownCredentials`,
   * it also gives the changes to the cluster's credentials since those versions.
   */
  scan(
    question: QuestionOf<'scan'>,
    isUnderWay: boolean,
    knownCredentials?: Versions,
  ): Promise<ResultOf<'scan'> | undefined>;
}
