import { valueAt } from '../../graph/paths';
import { canonical } from '../../util/text';
import { type Built, contentsOf } from './built';
import { Doubt, orDoubt } from './doubt';
import type { Layout } from './layout';
import { type Patch, patchesOn, touches } from './patches';

/** The fields that say what a deployer applies, and where. They are read as they are written, without any patch. */
const FIELDS = {
  Kustomization: ['path', 'sourceRef', 'targetNamespace', 'namePrefix', 'nameSuffix', 'components', 'patches'],
  GitRepository: ['url'],
  HelmRelease: ['chart.spec.chart', 'chart.spec.sourceRef', 'chartRef', 'releaseName', 'targetNamespace'],
  Application: ['source.repoURL', 'source.path', 'source.chart', 'source.kustomize', 'sources', 'destination'],
  ApplicationSet: ['generators', 'template'],
};

function changes(patch: Patch, deployer: Built, field: string): boolean {
  const path = ['spec', ...field.split('.')];
  const isRepeated = canonical(valueAt(patch.value, path)) === canonical(valueAt(deployer.value, path));
  return touches(patch, deployer, path) && (Array.isArray(patch.value) || !isRepeated);
}

/** Throws if a patch changes what some deployer applies. It is then not known which cluster uses which file. */
export function checkDeployersAreAsWritten({ repository, units, once }: Layout): void {
  once('deployers are as written', () => {
    for (const [kind, fields] of Object.entries(FIELDS))
      for (const deployer of units.flatMap((unit) => contentsOf(repository, unit, kind).built)) {
        const patches = orDoubt(() => patchesOn(repository, deployer));
        if (patches instanceof Doubt) continue;
        const patch = patches.find((each) => fields.some((field) => changes(each, deployer, field)));
        if (patch) throw new Doubt('patched-deployer', [patch.path]);
      }
  });
}
