import type * as z from 'zod';
import { describeRef } from '../../engine/kube';
import type { Repository } from '../repository';
import type { Rendered, Unit, Written } from '../unit';
import { partOf, textAt } from '../written';

// A deployer is an object that has Flux or Argo CD deploy a folder or a chart.

const GROUPS = {
  Kustomization: 'kustomize.toolkit.fluxcd.io',
  HelmRelease: 'helm.toolkit.fluxcd.io',
  Application: 'argoproj.io',
};

export type DeployerKind = keyof typeof GROUPS;

export const MENTIONS_DEPLOYER = /(?:kustomize|helm)\.toolkit\.fluxcd\.io\/|argoproj\.io\//;

export function deployerKindOf(object: unknown): DeployerKind | undefined {
  const [kind, apiVersion] = [textAt(object, 'kind') as DeployerKind, textAt(object, 'apiVersion')];
  return Object.hasOwn(GROUPS, kind) && apiVersion?.startsWith(`${GROUPS[kind]}/`) ? kind : undefined;
}

export const describeDeployer = ({ object: { kind, metadata }, isPlaced }: Rendered): string =>
  describeRef({ kind, name: metadata.name, namespace: isPlaced ? metadata.namespace : undefined });

/** A chart in a Helm repository or a registry. */
export interface RemoteChart {
  url: string;
  name: string;
  version?: string;
}

/** What a deployer can see. */
export interface Surroundings {
  repository: Repository;
  /** A folder in the repository that holds the deployer. */
  from: string;
  /** What is known to be in its cluster so far. */
  objects: Rendered[];
  /** The folder of such a chart, if it has been downloaded. */
  folderOfChart?(chart: RemoteChart): string | undefined;
}

export interface Deployment {
  /** Those that are in this repository. */
  units: Unit[];
  /** Set if it also deploys something from another repository. */
  isPartlyElsewhere?: boolean;
  /** The ConfigMaps and Secrets that it takes settings from, and that could not be read. */
  unknown?: string[];
  /** Set if it deploys apart from the objects around it. Those with the same name go together. */
  group?: string;
  /** The values files that it reads. */
  files?: string[];
}

export const ELSEWHERE: Deployment = { units: [], isPartlyElsewhere: true };

export const specOf = ({ spec, object, locate }: Rendered): Written =>
  partOf({ value: { spec: spec ?? object.spec }, locate }, 'spec');

export class InvalidSpec extends Error {}

/** A null counts as absent, as it does for Kubernetes. The error names the field, and quotes nothing. */
export function parsed<T>(schema: z.ZodType<T>, { value, locate }: Written): T {
  const { data, error } = schema.safeParse(JSON.parse(JSON.stringify(value ?? {}), (_, part) => part ?? undefined));
  const path = error?.issues[0]?.path.map(String);
  if (!path) return data as T;
  const { file, line } = locate(path);
  throw new InvalidSpec(`${file}:${line}: ${path.join('.') || 'its spec'} is missing or not as expected.`);
}

/** Where an object states no namespace, it could be in any. */
export const findObject = (
  objects: Rendered[],
  kind: string,
  namespace: string | undefined,
  name: string,
): Rendered | undefined =>
  objects.findLast(
    ({ object, isPlaced }) =>
      object.kind === kind && object.metadata.name === name && (!isPlaced || object.metadata.namespace === namespace),
  );
