import { availableParallelism } from 'node:os';
import pMap from 'p-map';
import type { Manifested } from '../engine/scan/outline';
import { messageOf } from '../util/errors';
import { canonical, some } from '../util/text';
import { deploymentOf } from './deployers';
import { type Deployment, deployerKindOf, describeDeployer, type Surroundings } from './deployers/deployer';
import { partsOf, render } from './render';
import type { RenderOptions } from './render/tools';
import { inWords, type Repository } from './repository';
import type { Rendered, Unit } from './unit';
import { isChart, kustomizationIn } from './walk';

export const AT_ONCE = Math.min(4, availableParallelism());
/** Deployers could name each other for ever, with a longer prefix each time. */
const MAX_ROUNDS = 30;

/** Manifests that are deployed together. */
export interface Group {
  /** The same for every revision of a repository. It is the folder of an overlay, a chart or a cluster, or an Application. */
  name: string;
  manifests: Manifested[];
  /** Whether it is one chart, rendered with the values from the command line. */
  isChart?: boolean;
  /** Set if some of it could not be rendered, so that an object which seems absent may not be. */
  isPartial?: boolean;
  /** Whether it is what one deployer, such as an Application, deploys. */
  isOfDeployer?: boolean;
  /** The real paths of the folder or the files that nothing includes, and that led to it. */
  start?: string[];
  /** The real paths of the files and folders that it is made of. */
  parts?: string[];
  /** What to follow to render it again. Only the first of the groups that this leads to has it. */
  startUnit?: Unit;
}

export interface Followed {
  groups: Group[];
  /** Flux's sources of variables that could not be read, such as "Secret cluster-settings". */
  unknownVariables: string[];
  refusals: string[];
  /** What was rendered without some of its settings. */
  gaps: string[];
  /** The deployers of charts and folders in other repositories. */
  elsewhere: string[];
  /** The files and folders that the deployers led to. */
  reached: Set<string>;
}

export interface FollowOptions extends RenderOptions, Pick<Surroundings, 'folderOfChart'> {
  onRender?(name: string): void;
  /** In place of `render`. `deployer` is the object that deploys the unit, if one does. */
  renderUnit?(unit: Unit, options: RenderOptions, deployer?: Rendered): Promise<Rendered[]>;
}

const lacksNothing = (deployment: Deployment | Error): boolean =>
  !(deployment instanceof Error) &&
  deployment.units.length > 0 &&
  !deployment.unknown?.some((name) => name.startsWith('ConfigMap'));

/** One folder can hold a kustomization, a chart, and files that neither lists. Each needs a name of its own. */
function nameOf({ type, folder }: Unit, repository: Repository): string {
  const name = repository.show(folder);
  if (type === 'files' && kustomizationIn(folder)) return `the other files in ${inWords(name)}`;
  return type === 'kustomize' && isChart(folder) ? `the kustomization in ${inWords(name)}` : name;
}

/** Renders a unit, then what Flux and Argo CD would deploy because of it, and so on. */
export async function follow(start: Unit, options: FollowOptions): Promise<Followed> {
  const { repository, folderOfChart, renderUnit = render } = options;
  const first: Group = {
    name: nameOf(start, repository),
    manifests: [],
    isChart: start.type === 'chart',
    start: start.type === 'files' ? start.files : [start.folder],
    parts: partsOf(start, repository),
    startUnit: start,
  };
  const result: Followed = {
    groups: [first],
    refusals: [],
    gaps: [],
    unknownVariables: [],
    elsewhere: [],
    reached: new Set(),
  };
  const seen = new Set<string>();
  let waiting: { deployer: Rendered; group: Group }[] = [];

  function add(objects: Rendered[], group: Group): void {
    group.manifests = group.manifests.concat(objects);
    for (const deployer of objects.filter(({ object }) => deployerKindOf(object))) {
      const key = canonical([describeDeployer(deployer), deployer.object.spec]);
      if (!seen.has(key)) waiting.push({ deployer, group });
      seen.add(key);
    }
  }
  function refuse(what: string, error: unknown, group: Group): [] {
    result.refusals.push(`Cannot render ${inWords(what)}. ${messageOf(error)}`);
    group.isPartial = true;
    return [];
  }
  function groupFor({ group: own }: Deployment, parent: Group): Group {
    if (!own) return parent;
    const name = `${own} in ${inWords(first.name)}`;
    if (!result.groups.some((each) => each.name === name))
      result.groups.push({ name, manifests: [], isOfDeployer: true, start: first.start });
    return result.groups.find((each) => each.name === name) ?? parent;
  }
  function plan({ deployer, group }: (typeof waiting)[number]): Deployment | Error {
    try {
      return deploymentOf(deployer, { repository, from: start.folder, objects: group.manifests, folderOfChart });
    } catch (error) {
      return new Error(messageOf(error));
    }
  }

  async function deploy(deployer: Rendered, deployment: Deployment, group: Group): Promise<Rendered[]> {
    const { units, unknown = [], files = [], isPartlyElsewhere } = deployment;
    if (isPartlyElsewhere) result.elsewhere.push(describeDeployer(deployer));
    const parts = [...files, ...units.flatMap((unit) => partsOf(unit, repository))];
    for (const part of parts) result.reached.add(part);
    group.parts = parts.concat(group.parts ?? []);
    const rendered: Rendered[][] = [];
    let isWhole = !isPartlyElsewhere;
    for (const unit of units) {
      // Flux's first Kustomization deploys the folder that it is in, which has been rendered already.
      if (unit.folder === start.folder && start.type !== 'chart' && group === first) continue;
      const what = `${repository.show(unit.folder)} for ${describeDeployer(deployer)}`;
      options.onRender?.(what);
      // A variable that is not known stays in the text, and the checks allow for that. A chart's missing value leaves no trace.
      if (unit.type === 'kustomize' && unit.substitute) result.unknownVariables.push(...unknown);
      if (unknown.length > 0 && unit.type !== 'kustomize') {
        result.gaps.push(`${what} was rendered without ${some(unknown)}.`);
        [group.isPartial, isWhole] = [true, false];
      }
      try {
        rendered.push(await renderUnit(unit, options, deployer));
      } catch (error) {
        refuse(what, error, group);
        isWhole = false;
      }
    }
    // The checks know that a deployer may make objects which they have not seen.
    if (!deployment.group) deployer.isRendered = isWhole;
    else if (!isWhole && rendered.length > 0) rendered.push([deployer]);
    return rendered.flat();
  }

  options.onRender?.(first.name);
  add(await renderUnit(start, options).catch((error) => refuse(first.name, error, first)), first);
  for (let round = 0; waiting.length > 0; round++) {
    const planned = waiting.map((each) => ({
      ...each,
      deployment: round < MAX_ROUNDS ? plan(each) : new Error(`It is more than ${MAX_ROUNDS} deployers deep.`),
    }));
    // The ConfigMap or the source that one needs may come from another, so those that lack nothing go first.
    const ready = planned.filter(({ deployment }) => lacksNothing(deployment));
    const due = ready.length > 0 ? ready : planned;
    waiting = planned.filter((each) => !due.includes(each));
    const done = await pMap(
      due,
      async ({ deployer, deployment, group: parent }): Promise<[Rendered[], Group]> => {
        if (deployment instanceof Error) return [refuse(describeDeployer(deployer), deployment, parent), parent];
        const group = groupFor(deployment, parent);
        return [await deploy(deployer, deployment, group), group];
      },
      { concurrency: AT_ONCE },
    );
    for (const [objects, group] of done) add(objects, group);
  }
  return result;
}
