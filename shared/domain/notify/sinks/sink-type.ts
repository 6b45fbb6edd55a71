import type { Incident } from '../../incident/incident';
import type { Sink } from '../../policy/sinks';
import type { SinkRequest } from '../../ports';
import type { State } from '../../timeline/timeline';

/** One entry of an incident's history. Users' programs read it, so within a version, fields are only added. */
export interface StateEvent extends Pick<Incident, 'id' | 'cluster' | 'fingerprint' | 'repair' | 'target'> {
  type: 'incident.changed' | 'incident.alarm' | 'incident.noted' | 'sink.test';
  version: 1;
  sequence: number;
  state: State;
  previousState?: State;
  code?: string;
  summary: string;
  reason: string;
  by?: string;
  planHash?: string;
  ignored: boolean;
}

/** One fault, in all the clusters that a sink is told of. */
export interface Page {
  action: 'trigger' | 'resolve';
  /** The same from a trigger to its resolution. */
  key: string;
  fingerprint: string;
  repair: string;
  namespace?: string;
  /** Such as "Deployment shop/api keeps crashing, in 3 clusters: Repair failed". */
  title: string;
  summary: string;
  reason: string;
  advice?: string;
  /** The first few, and how many more. */
  clusters: string;
  /** What to run to learn more. */
  command: string;
  /** These three stay the same until the page is resolved. */
  severity: NonNullable<Sink['severity']>;
  since: number;
  /** The name that all sinks with the same settings send it under. If it is unset, the sink uses its own. */
  sharedName?: string;
}

export interface Message<T = StateEvent | Page> {
  /** The same for each attempt. */
  id: string;
  at: number;
  content: T;
}

export interface Context {
  sink: Sink;
  credential: string;
  now: number;
  /** To the fault, in the console. */
  link?: string;
}

/** A sink's credential is not of the form that its type takes. The message never quotes it. */
export class BadCredential extends Error {}

/** How one kind of receiver is spoken to. A new one is such a file, a name in `SINK_TYPES` and a line in `send.ts`. */
export interface SinkType<T> {
  /** What its variable holds, to follow "Set it to". */
  credential: string;
  isCredentialOptional?: boolean;
  /** The least time between two calls. */
  spacingMs: number;
  /** Set if it is told of faults, each as one page. Otherwise it is told of each change of each incident. */
  paging?: {
    /** For a sink that names none. */
    states: State[];
    /** How often a page that stands is sent again, if at all. */
    repeatMs?: number;
    /** Set if a trigger leaves nothing open there, as in a chat. */
    isChat?: boolean;
  };
  /** The status with which it ends its subscription, if it has one. */
  goneStatus?: number;
  request(message: Message<T>, context: Context): SinkRequest;
}
