import type { RenderedDeployer } from '../engine/scan/makers';
import type { Location, Manifested } from '../engine/scan/outline';
import type { Path } from '../graph/paths';

// Every file and folder here is a real, absolute path. `Repository.show` gives the one that a person sees.

/** Something that a person wrote, such as a manifest, a patch or a set of values, and where each part of it is. */
export interface Written {
  value: unknown;
  locate(path: Path): Location;
}

/** A kustomize patch. Without a target, it names the object that it changes. */
export interface Patch extends Written {
  target?: { kind?: string; name?: string };
}

/** What Flux or Argo CD adds to a folder before kustomize builds it. */
export interface Additions {
  /** Fields of a kustomization, such as `namespace` and `patches`. */
  fields: Record<string, unknown>;
  components: string[];
  patches: Patch[];
}

export interface KustomizeUnit {
  type: 'kustomize';
  folder: string;
  additions?: Additions;
  /** Fills in Flux's variables in the text of one object. */
  substitute?(text: string): string;
  /** The variables that it fills in. */
  variables?: [string, string][];
  /** For the objects that state none. */
  namespace?: string;
}

export interface ChartUnit {
  type: 'chart';
  folder: string;
  /** By default the chart's name. */
  release?: string;
  namespace?: string;
  /** Beside the chart's own. A later one wins over an earlier one. */
  values: Written[];
  /** Those of the command line, which `values` was read from. */
  valuesFiles?: string[];
  /** Arguments such as `--set=a=b`. */
  settings: string[];
  /** Argo CD renders a chart, but makes no Helm release of it. */
  isOnlyTemplate?: boolean;
}

export interface FilesUnit {
  type: 'files';
  folder: string;
  files: string[];
  namespace?: string;
}

/** What one run of a tool renders. */
export type Unit = KustomizeUnit | ChartUnit | FilesUnit;

export interface Rendered extends Manifested, RenderedDeployer {
  /** For an object that deploys others: its spec with every null kept, because a null removes a chart's default. */
  spec?: unknown;
  /** As Helm names it, such as shop/charts/db/templates/secret.yaml. */
  template?: string;
}
