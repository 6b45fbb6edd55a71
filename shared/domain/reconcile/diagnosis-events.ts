import { type MessageOf, RESULTS } from '../../engine/protocol/messages';
import type { QuestionOf } from '../../engine/protocol/questions';
import { type AgentTask, dropTask } from '../fleet/agent-tasks';
import { engineOf } from '../fleet/engines';
import { caseOf } from '../incident/case';
import {
  type Diagnosis,
  diagnosisOf,
  digestOfDiagnosis,
  isEventDue,
  RENEW_EVENT_AFTER,
} from '../incident/diagnosis-event';
import type { Incident } from '../incident/incident';
import { linkTo } from '../incident/link';
import type { EventAttempt } from '../incident/parts/schedule';
import { incidents } from '../incident/stored';
import { transition } from '../incident/transitions/transition';
import { mayBeWritten } from '../policy/decide';
import type { AgentPorts, ClusterPorts, CorePorts } from '../ports';
import { spend } from '../store/allowances';
import { type Conditions, conditionsOf } from './conditions';

// After a pass has confirmed a fault, its diagnosis is put on the affected workloads, where "kubectl describe" shows it.

/** A namespace's limit is lower, so that it cannot use up the cluster's. */
const EVENTS_PER_HOUR = { namespace: 200, cluster: 600 };

/** Nothing unless the cluster may be written to for this incident now. */
function allowedDiagnosis(incident: Incident, conditions: Conditions | undefined, now: number): Diagnosis | undefined {
  const diagnosis = diagnosisOf(incident, now);
  if (!diagnosis || !conditions || conditions.pause) return undefined;
  return mayBeWritten(conditions.policy, conditions.cluster, caseOf(incident), now) ? diagnosis : undefined;
}

/** The diagnosis, if it is time to write it and that is allowed. */
export function dueDiagnosis(
  incident: Incident,
  conditions: Conditions | undefined,
  now: number,
): Diagnosis | undefined {
  const diagnosis = allowedDiagnosis(incident, conditions, now);
  return diagnosis && isEventDue(incident, diagnosis, now) ? diagnosis : undefined;
}

/** Changes what is noted of the attempt that began at `at`, unless there has been a later one. */
async function amendAttempt(
  ports: CorePorts,
  { incident: id, at }: QuestionOf<'leaveEvents'>,
  change: (attempt: EventAttempt) => EventAttempt | undefined,
): Promise<void> {
  await incidents.update(ports, id, (current) => {
    const last = current?.schedule.event;
    if (!current || last?.at !== at) return current;
    return transition(current, { type: 'eventAttempted', attempt: change(last) }, ports.now());
  });
}

const unwritten = (attempt: EventAttempt): EventAttempt => ({ ...attempt, renewAt: undefined });

/** Notes an attempt before it is made, so that two workers make only one. Nothing if another has come first. */
async function beginAttempt(
  ports: ClusterPorts,
  id: string,
  conditions: Conditions,
): Promise<QuestionOf<'leaveEvents'> | undefined> {
  const at = ports.now();
  let question: QuestionOf<'leaveEvents'> | undefined;
  await incidents.update(ports, id, (current) => {
    question = undefined;
    const diagnosis = current && dueDiagnosis(current, conditions, at);
    if (!current || !diagnosis) return current;
    const { cause, ...where } = diagnosis;
    const more = linkTo(ports.publicUrl, current.fingerprint) ?? `fleetmend incident show ${id}`;
    question = { op: 'leaveEvents', incident: id, ...where, message: `${cause} What to do: ${more}`, at };
    const attempt = { at, digest: digestOfDiagnosis(current, diagnosis), renewAt: at + RENEW_EVENT_AFTER };
    return transition(current, { type: 'eventAttempted', attempt }, at);
  });
  return question;
}

/** `known` are the conditions of the pass that has just ended. They are read again before anything is written. */
export async function leaveDiagnosis(
  ports: ClusterPorts,
  incident: Incident,
  known: Conditions | undefined,
): Promise<void> {
  if (incident.work.is !== 'idle' || !dueDiagnosis(incident, known, ports.now())) return;
  const conditions = await conditionsOf(ports, incident);
  const question = conditions && (await beginAttempt(ports, incident.id, conditions));
  if (!conditions || !question) return;
  const allowances = [
    { id: `events/${incident.cluster}/${question.namespace}`, perHour: EVENTS_PER_HOUR.namespace },
    { id: `events/${incident.cluster}`, perHour: EVENTS_PER_HOUR.cluster },
  ];
  const isSpent = await spend(ports, allowances, question.workloads.length);
  const result = isSpent ? { written: 0 } : await engineOf(ports, conditions.cluster).leaveEvents(question);
  if (result?.written === 0) await amendAttempt(ports, question, unwritten);
}

/** Takes in what an agent says of such a task, and returns whether it may write. A failure is told to nobody. */
export async function takeEventReport(
  ports: AgentPorts,
  task: AgentTask,
  question: QuestionOf<'leaveEvents'>,
  message: MessageOf<'progress' | 'answer'>,
): Promise<boolean> {
  if (message.type === 'progress') {
    const incident = await incidents.get(ports, question.incident);
    if (incident && allowedDiagnosis(incident, await conditionsOf(ports, incident), ports.now())) return true;
    // A pause came first, for example. The Events are due again as soon as it ends.
    await amendAttempt(ports, question, () => undefined);
  } else if (!RESULTS.leaveEvents.safeParse(message.result).data?.written)
    await amendAttempt(ports, question, unwritten);
  await dropTask(ports, task.cluster, task.topic, task.nonce);
  return false;
}
