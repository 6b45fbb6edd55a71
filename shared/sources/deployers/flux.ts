import { resolve } from 'node:path';
import * as z from 'zod';
import { valueAt } from '../../graph/paths';
import { patchesIn } from '../includes';
import { Repository, realPath } from '../repository';
import type { Rendered, Written } from '../unit';
import { isChart } from '../walk';
import { embeddedIn, partOf, readWritten } from '../written';
import { type Deployment, ELSEWHERE, findObject, parsed, type Surroundings, specOf } from './deployer';
import { downloadedChart, folderIn, sourceRefSchema } from './flux-source';
import { substituting } from './flux-variables';

const text = z.string().optional();
const settingsRef = z.object({
  kind: z.string(),
  name: z.string(),
  optional: z.boolean().optional(),
  valuesKey: text,
  targetPath: text,
});
const common = {
  targetNamespace: text,
  kubeConfig: z
    .object({
      secretRef: z.object({ name: z.string() }).optional(),
      configMapRef: z.object({ name: z.string() }).optional(),
    })
    .optional(),
};

const kustomizationSchema = z.object({
  ...{ ...common, namePrefix: text, nameSuffix: text },
  sourceRef: sourceRefSchema,
  path: z.string().default('.'),
  components: z.array(z.string()).default([]),
  ignoreMissingComponents: z.boolean().optional(),
  patches: z.array(z.unknown()).optional(),
  postBuild: z
    .object({
      substitute: z.record(z.string(), z.coerce.string()).default({}),
      substituteFrom: z.array(settingsRef).default([]),
    })
    .prefault({}),
});

const chartSchema = z.object({
  chart: z.string(),
  version: z.coerce.string().optional(),
  sourceRef: sourceRefSchema,
  valuesFiles: z.array(z.string()).default([]),
});
const releaseSchema = z.object({
  ...common,
  releaseName: text,
  valuesFrom: z.array(settingsRef).default([]),
  postRenderers: z.array(z.unknown()).default([]),
  chartRef: sourceRefSchema.optional(),
});

function otherClusterOf({ kubeConfig }: Pick<z.infer<typeof releaseSchema>, 'kubeConfig'>): string | undefined {
  const { name } = kubeConfig?.secretRef ?? kubeConfig?.configMapRef ?? {};
  return name && `the cluster of ${name}`;
}

/** A Secret is never read for settings, because its values could end up in a name that a report shows. */
function dataOf(
  { kind, name }: z.infer<typeof settingsRef>,
  { object }: Rendered,
  { objects }: Surroundings,
): Written | undefined {
  const found = kind === 'ConfigMap' ? findObject(objects, kind, object.metadata.namespace, name) : undefined;
  return found && !found.object.sops ? partOf({ value: found.object, locate: found.locate }, 'data') : undefined;
}

export function fluxKustomization(deployer: Rendered, around: Surroundings): Deployment {
  const written = specOf(deployer);
  const spec = parsed(kustomizationSchema, written);
  const folder = folderIn(spec.sourceRef, spec.path, deployer.object.metadata.namespace, around);
  if (!folder) return ELSEWHERE;
  const components = spec.components.flatMap((path) => {
    const found = realPath(resolve(folder, path));
    if (!found && !spec.ignoreMissingComponents) throw new Error(`Its component ${path} does not exist.`);
    return found ?? [];
  });

  const sources = spec.postBuild.substituteFrom.map((ref) => ({ ref, data: dataOf(ref, deployer, around) }));
  const unknown = sources.filter(({ data }) => !data).map(({ ref }) => `${ref.kind} ${ref.name}`);
  const variables = new Map(
    [...sources.map(({ data }) => data?.value), spec.postBuild.substitute]
      .flatMap((data) => Object.entries(data ?? {}))
      .map(([name, value]) => [name, String(value)]),
  );
  const substitute = variables.size + unknown.length > 0 ? substituting(variables, unknown.length === 0) : undefined;
  const { targetNamespace: namespace, namePrefix, nameSuffix, patches } = spec;
  const additions = { fields: { namespace, namePrefix, nameSuffix, patches }, components, patches: patchesIn(written) };
  return {
    units: [{ type: 'kustomize', folder, additions, substitute, variables: [...variables] }],
    unknown,
    group: otherClusterOf(spec),
  };
}

/** A release names its chart itself, or through a HelmChart or an artifact. */
function chartOf(
  deployer: Rendered,
  ref: z.infer<typeof sourceRefSchema> | undefined,
  { objects }: Surroundings,
): z.infer<typeof chartSchema> | undefined {
  if (!ref) return parsed(chartSchema, partOf(specOf(deployer), 'chart', 'spec'));
  if (ref.kind !== 'HelmChart') return { chart: '.', sourceRef: ref, valuesFiles: [] };
  const found = findObject(objects, ref.kind, ref.namespace ?? deployer.object.metadata.namespace, ref.name);
  return found && parsed(chartSchema, specOf(found));
}

export function helmRelease(deployer: Rendered, around: Surroundings): Deployment {
  const [written, { name, namespace: home }] = [specOf(deployer), deployer.object.metadata];
  const spec = parsed(releaseSchema, written);
  const chart = chartOf(deployer, spec.chartRef, around);
  const downloaded = chart && downloadedChart(chart, home, around);
  const folder = downloaded ?? (chart && folderIn(chart.sourceRef, chart.chart, home, around));
  if (!chart || !folder || !isChart(folder)) return ELSEWHERE;

  const files = chart.valuesFiles.map((path) => {
    const file = (downloaded ? new Repository(folder, []) : around.repository).find(folder, path);
    if (!file) throw new Error(`Its values file ${path} does not exist.`);
    return file;
  });
  const values = files.flatMap((file) => readWritten(file, around.repository));
  const [settings, unknown] = [[] as string[], [] as string[]];
  for (const ref of spec.valuesFrom) {
    const [data, key] = [dataOf(ref, deployer, around), ref.valuesKey ?? 'values.yaml'];
    if (!data) unknown.push(`${ref.kind} ${ref.name}`);
    else if (ref.targetPath) settings.push(`--set=${ref.targetPath}=${valueAt(data.value, [key]) ?? ''}`);
    else values.push(...embeddedIn(partOf(data, key)));
  }
  if (spec.postRenderers.length > 0) unknown.push('postRenderers');
  values.push(partOf(written, 'values'));
  const release = spec.releaseName ?? [spec.targetNamespace, name].filter(Boolean).join('-');
  const namespace = spec.targetNamespace ?? (deployer.isPlaced ? home : undefined);
  return {
    units: [{ type: 'chart', folder, release, namespace, values, settings }],
    unknown,
    files,
    group: otherClusterOf(spec),
  };
}
