import { basename, dirname, join } from 'node:path';
import { deploymentOf } from './deployers';
import { InvalidSpec, MENTIONS_DEPLOYER } from './deployers/deployer';
import { partsOf, readFiles } from './render';
import { chartField } from './render/chart-copy';
import { isInside, type Repository } from './repository';
import type { Unit } from './unit';
import { kustomizationIn, type Listing } from './walk';
import { orNothing, readText, readWritten, textAt } from './written';

/** A unit that nothing else includes. */
export interface Start {
  unit: Unit;
  /** Set if a deployer in the repository seems to name it. It is rendered alone only if no deployer turns out to. */
  isDeployed: boolean;
}

export interface Found {
  starts: Start[];
  /** Folders that cannot be rendered alone. */
  components: string[];
  /** The files and folders that are part of some kustomization or chart. */
  included: Set<string>;
}

/**
 * The folders that the deployers in a file name, as it is written. A patch or a variable may still change them.
 * One that names something which is missing gives `undefined`, so that it is followed and reported.
 */
function deployedBy(file: string, repository: Repository): (string | undefined)[] {
  const objects = orNothing(() =>
    MENTIONS_DEPLOYER.test(readText(file, repository)) ? readFiles({ files: [file] }, repository) : [],
  );
  return objects.flatMap((each) => {
    try {
      return deploymentOf(each, { repository, from: dirname(file), objects }).units.map(({ folder }) => folder);
    } catch (error) {
      // Most likely it is only a patch.
      return error instanceof InvalidSpec ? [] : [undefined];
    }
  });
}

const isComponent = (folder: string, repository: Repository): boolean =>
  orNothing(() => readWritten(kustomizationIn(folder) ?? folder, repository)).some(
    ({ value }) => textAt(value, 'kind') === 'Component',
  );

/** Finds the overlays, the charts, Flux's clusters, and the folders of plain files that deploy something. It runs no tool. */
export function findUnits({ files, kustomizations, charts }: Listing, repository: Repository): Found {
  const real = files.flatMap((file) => file.real ?? []);
  const deployed = new Map(real.map((file) => [file, deployedBy(file, repository)]));
  // "flux bootstrap" writes this file two levels below the cluster's folder.
  const bootstrapped = real.filter((file) => basename(file) === 'gotk-sync.yaml').map((file) => dirname(dirname(file)));
  const selfManaged = real.filter(
    (file) => deployed.get(file)?.includes(dirname(file)) && readText(file, repository).includes('kustomize.toolkit'),
  );
  const clusters = [
    ...bootstrapped.filter((folder) => repository.holds(join(folder, 'flux-system'), folder)),
    ...selfManaged.map((file) => dirname(file)),
  ];

  const overlays = [...new Set([...clusters, ...kustomizations])].map(
    (folder): Unit => ({ type: 'kustomize', folder }),
  );
  const installable = charts.filter((folder) => chartField(folder, 'type', repository) !== 'library');
  const units = [
    ...overlays,
    ...installable.map((folder): Unit => ({ type: 'chart', folder, values: [], settings: [] })),
  ];
  const parts = new Map(units.map((unit) => [unit, partsOf(unit, repository)]));
  const included = new Set([...parts].flatMap(([{ folder }, own]) => own.filter((part) => part !== folder)));
  const components = kustomizations.filter((folder) => !included.has(folder) && isComponent(folder, repository));
  const outermost = units.filter(({ folder }) => !included.has(folder) && !components.includes(folder));
  // Units that include each other have no outermost one. One of them is rendered, so that the tool reports the circle.
  const covered = new Set(units.flatMap((unit) => (included.has(unit.folder) ? [] : (parts.get(unit) ?? []))));
  for (const unit of units) {
    if (covered.has(unit.folder)) continue;
    outermost.push(unit);
    for (const part of parts.get(unit) ?? []) covered.add(part);
  }

  const loose = real.filter((file) => !included.has(file));
  const deploying = new Set(loose.filter((file) => deployed.get(file)?.length).map((file) => dirname(file)));
  const folders = [...deploying].map(
    (folder): Unit => ({ type: 'files', folder, files: loose.filter((file) => dirname(file) === folder) }),
  );
  const targets = [...deployed.values()].flat().flatMap((folder) => folder ?? []);
  const isDeployed = ({ folder }: Unit): boolean =>
    !clusters.includes(folder) && targets.some((each) => isInside(each, folder));
  return {
    starts: [...outermost, ...folders].map((unit) => ({ unit, isDeployed: isDeployed(unit) })),
    components,
    included,
  };
}
