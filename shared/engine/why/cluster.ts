import type { KubeReader, ServedKind } from '../kube';

/** A resource as the API server's discovery describes it. */
export interface ApiResource extends ServedKind {
  shortNames: string[];
  subresources: string[];
}

export interface LogRequest {
  namespace: string;
  pod: string;
  container: string;
  /** For the log of the run before the current one. */
  previous?: true;
  sinceSeconds?: number;
}

/** A cluster, as one person's own credentials show it. */
export interface Cluster {
  kube: KubeReader;
  /** The end of a log. Each line begins with its time. */
  readLog(request: LogRequest): Promise<string>;
  /** The resources of some API groups, or of all. The core group comes first. */
  resources(groups?: string[]): Promise<ApiResource[]>;
}
