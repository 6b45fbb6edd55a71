import type { Severity } from '../../shared/engine/scan/world';
import type { SourceOptions } from '../../shared/sources/read-sources';

/** The flags of "fleetmend scan", other than its format. */
export interface ScanSettings extends Pick<SourceOptions, 'root' | 'env' | 'drafts' | 'renderUnit'> {
  live?: boolean;
  base?: string;
  kubeconfig?: string;
  context?: string[];
  allContexts?: boolean;
  namespace?: string;
  release?: string;
  /** A minor version. */
  upgradeTo?: number;
  /** By default `error`. */
  failOn?: Severity;
  baseline?: string;
  kinds?: string;
  values?: string[];
  set?: string[];
  download?: boolean;
  render?: boolean;
  onProgress?(text: string): void;
}

/** Refuses settings that would do nothing for these paths. */
export function checkSettings(paths: string[], settings: ScanSettings): void {
  const { live, kubeconfig, context, allContexts, release, values, set, download } = settings;
  if (paths.length > 0 && !live && (kubeconfig || context || allContexts))
    throw new Error('To check manifests against a cluster, add --live.');
  if (paths.length === 0 && release)
    throw new Error('--release is for manifests. Name them, or pipe them in with "-".');
  if (paths.length === 0 && (values || set || download))
    throw new Error('--values, --set and --download are for rendering. Name a chart or a repository.');
}
