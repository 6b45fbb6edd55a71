import { valueAt } from '../../graph/paths';
import { remembering } from './doubt';
import { foldersAbove, isUnder, type Repository, textAt, type Written } from './repository';
import { type Unit, unitsOf } from './units';

/** A cluster of the fleet. */
export interface Home {
  cluster: string;
  /** The folder that policy gives it. Unset if policy does not tie it to this repository. */
  folder?: string;
  /** Set if policy's path holds {cluster}, so that no other cluster has this folder. */
  isOwnFolder?: boolean;
}

const stepsOf = (path: string): string[] => path.replace(/\.ya?ml$/, '').split('/');

/** Nobody applies what is in such a folder, unless the repository says so. */
const NOT_APPLIED = /(?:^|\/)(?:\.[^/]+|docs?|examples?|samples?|testdata|fixtures|archived?|deprecated)(?:\/|$)/;

/** Whether a deployer applies to another cluster than the one that it is in. */
export const isForElsewhere = ({ value }: Written): boolean =>
  value.kind === 'Application'
    ? textAt(value, 'spec', 'destination', 'name') !== 'in-cluster' &&
      !textAt(value, 'spec', 'destination', 'server')?.includes('kubernetes.default.svc')
    : valueAt(value, ['spec', 'kubeConfig']) !== undefined;

/** Which parts of a repository are applied to which clusters, as far as its folders and deployers tell. */
export class Layout {
  readonly once = remembering();
  readonly units: Unit[];
  /** Those that nothing ties to a cluster. Any cluster may have them. */
  readonly unclaimed: Unit[];
  /** The clusters that policy ties to this repository. */
  readonly clusters: string[];
  private readonly owners = new Map<Unit, string[]>();
  private readonly owned = new Map<string, Unit[]>();

  constructor(
    readonly repository: Repository,
    readonly homes: Home[],
  ) {
    this.units = unitsOf(repository);
    this.clusters = homes.flatMap(({ cluster, folder }) => (folder === undefined ? [] : cluster));
    for (const { cluster } of homes) this.owned.set(cluster, []);
    for (const unit of this.units) for (const cluster of this.ownersOf(unit)) this.owned.get(cluster)?.push(unit);
    // Beside the folder of a known cluster are those of clusters that are not known.
    const parents = new Set(
      [...homes.flatMap(({ folder }) => folder ?? []), ...this.units.map(({ path }) => path)].flatMap((path) => {
        const at = path.split('/').findIndex((step) => this.owned.has(step));
        return at > 0 ? path.split('/', at).join('/') : [];
      }),
    );
    const isOfStranger = ({ path }: Unit): boolean =>
      [...parents].some((parent) => path !== parent && isUnder(parent, path));
    const isLeftOver = ({ path, deployer }: Unit): boolean => !deployer && NOT_APPLIED.test(path);
    this.unclaimed = this.units.filter(
      (unit) => this.ownersOf(unit).length === 0 && !isOfStranger(unit) && !isLeftOver(unit),
    );
  }

  unitsOf(cluster: string): Unit[] {
    return this.owned.get(cluster) ?? [];
  }

  /** This unit, and those that are known to be applied to the same clusters. */
  unitsAround(unit: Unit): Unit[] {
    return [...new Set([unit, ...this.ownersOf(unit).flatMap((cluster) => this.unitsOf(cluster))])];
  }

  /** This unit, and those that each of its clusters has too. */
  unitsAlwaysWith(unit: Unit): Unit[] {
    const owners = this.ownersOf(unit);
    const [first = ''] = owners;
    const isEverywhere = (other: Unit): boolean => owners.every((cluster) => this.ownersOf(other).includes(cluster));
    return [unit, ...this.unitsOf(first).filter((other) => other !== unit && isEverywhere(other))];
  }

  unitsWith(path: string): Unit[] {
    return this.once(`units with ${path}`, () => this.units.filter(({ paths }) => paths.has(path)));
  }

  ownersOf(unit: Unit): string[] {
    const known = this.owners.get(unit);
    if (known) return known;
    // Flux applies the file that tells it what to apply, so the search can come back here.
    this.owners.set(unit, []);
    const owners = this.findOwners(unit);
    this.owners.set(unit, owners);
    return owners;
  }

  private findOwners({ path, files, deployer }: Unit): string[] {
    const folders = new Set([path, ...foldersAbove(path), ...files.flatMap((file) => foldersAbove(file.path))]);
    const covering = this.homes.filter(({ folder }) => folder !== undefined && folders.has(folder));
    const holders = deployer && !isForElsewhere(deployer) ? this.unitsWith(deployer.path) : [];
    const destination = textAt(deployer?.value, 'spec', 'destination', 'name') ?? '';
    const inOrder = [
      [
        ...covering.filter(({ isOwnFolder }) => isOwnFolder).map(({ cluster }) => cluster),
        ...holders.flatMap((each) => this.ownersOf(each)),
      ],
      [destination, ...stepsOf(path)].filter((step) => this.owned.has(step)),
      covering.map(({ cluster }) => cluster),
    ];
    return [...new Set(inOrder.find((clusters) => clusters.length > 0))];
  }
}
