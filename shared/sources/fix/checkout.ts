import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { MAX_BYTES } from '../../adapters/files/manifests/files';
import { readBytes } from '../../adapters/files/text-file';
import { editableText } from '../../editor/documents';
import type { Location } from '../../engine/scan/outline';
import { messageOf } from '../../util/errors';
import { MENTIONS_DEPLOYER } from '../deployers/deployer';
import { findUnits, type Start } from '../find-units';
import { type FollowOptions, follow } from '../follow';
import { followAll, PLAIN_FILES, readSources, type SourceOptions } from '../read-sources';
import { type Drafts, isFolder, Repository, realPath } from '../repository';
import type { Rendered, Unit } from '../unit';
import { walk } from '../walk';
import { orNothing, readWritten } from '../written';
import { Renderer } from './renderer';

/** A rendered object, and what it is a part of. */
export interface Made extends Rendered {
  unit: Unit;
  deployer?: Rendered;
}

/** What is deployed together. */
export interface Deployed {
  name: string;
  objects: Made[];
}

/** All that follows from one overlay, chart or cluster that nothing else includes. */
export interface Rendering {
  groups: Deployed[];
  /** The files and charts that it is made of. */
  parts: string[];
  units: { unit: Unit; failure?: string }[];
  refusals: string[];
}

export interface FixOptions extends SourceOptions {
  /** The user knows that a corrected name is right for every overlay, where the files cannot show that. */
  everywhere?: boolean;
}

/** Outside Git, the current folder counts as the checkout, unless it is one that holds everything. */
function topOf(path: string, repository: Repository): string {
  const folder = isFolder(path) ? path : dirname(path);
  const [top = folder] = repository.topsOf(folder);
  return existsSync(join(top, '.git')) || (top !== dirname(top) && top !== homedir()) ? top : folder;
}

/** The files that a fix may edit, and the edits that have been proven so far. Nothing here writes to disk. */
export class Checkout {
  readonly renderer = new Renderer();
  readonly tops: string[];
  drafts: Drafts = new Map();
  /** What the paths hold. */
  starts: Unit[] = [];
  /** What could not be read or rendered there, or is in another repository. */
  unread: string[] = [];
  readonly #originals = new Map<string, string | undefined>();
  #allStarts?: Start[];

  constructor(
    readonly paths: string[],
    readonly options: FixOptions,
  ) {
    const { repository } = this;
    this.tops = [...new Set(paths.map((path) => topOf(this.fileAt({ file: path }), repository)))];
  }

  get repository(): Repository {
    return this.#with(this.drafts);
  }

  #with = (drafts: Drafts): Repository => new Repository(this.options.root ?? '.', this.paths, drafts);

  fileAt({ file }: Pick<Location, 'file'>): string {
    const path = resolve(this.repository.root, file);
    return realPath(path) ?? path;
  }

  /** As it was when it was first read. Nothing if there is no such file, or it is not UTF-8. */
  originalOf(file: string): string | undefined {
    if (!this.#originals.has(file))
      this.#originals.set(file, orNothing(() => [editableText(readBytes(file, MAX_BYTES))])[0]);
    return this.#originals.get(file);
  }

  textOf = (file: string, drafts = this.drafts): string | undefined => drafts.get(file) ?? this.originalOf(file);

  async read(): Promise<void> {
    const { drafts, renderer } = this;
    const { groups, refusals, gaps } = await readSources(this.paths, {
      ...this.options,
      drafts,
      renderUnit: renderer.render,
    });
    this.starts = groups.flatMap(({ startUnit }) => startUnit ?? []);
    this.unread = [...refusals, ...gaps];
  }

  async render(start: Unit, drafts: Drafts, renderer = this.renderer): Promise<Rendering> {
    const repository = this.#with(drafts);
    const units: Rendering['units'] = [];
    const renderUnit: FollowOptions['renderUnit'] = async (unit, options, deployer) => {
      const entry: Rendering['units'][number] = { unit };
      units.push(entry);
      const objects = await renderer.render(unit, options).catch((error) => {
        entry.failure = messageOf(error);
        throw error;
      });
      return objects.map((each): Made => ({ ...each, unit, deployer }));
    };
    const files = (start.type === 'chart' && start.valuesFiles) || [];
    let values: ReturnType<typeof readWritten>;
    try {
      values = files.flatMap((file) => readWritten(file, repository));
    } catch (error) {
      return { groups: [], parts: files, units, refusals: [messageOf(error)] };
    }
    const unit = start.type === 'chart' ? { ...start, values } : start;
    const { groups, refusals } = await follow(unit, { ...this.options, repository, renderUnit });
    const isPlain = (at: number): boolean => at === 0 && start.type === 'files' && start.folder === repository.root;
    return {
      groups: groups.map(({ name, manifests }, at) => ({
        name: isPlain(at) ? PLAIN_FILES : name,
        objects: manifests as Made[],
      })),
      parts: [...files, ...groups.flatMap(({ parts = [] }) => parts)],
      ...{ units, refusals },
    };
  }

  /** All in the checkout that may read one of these files, whether or not it is in the paths. */
  async startsNear(files: string[]): Promise<Unit[]> {
    const { repository, renderer } = this;
    this.#allStarts ??= findUnits(walk(this.tops, repository.root), repository).starts;
    const isNamed = ({ type, folder }: Unit): boolean =>
      this.starts.some((each) => each.type === type && each.folder === folder);
    const mayDeploy = (unit: Unit): boolean =>
      renderer
        .filesOf(unit, repository)
        .some((file) => /\.(?:ya?ml|json)$/.test(file) && MENTIONS_DEPLOYER.test(this.textOf(file) ?? ''));
    const others = this.#allStarts.filter(
      ({ unit }) =>
        (unit.type === 'files' || !isNamed(unit)) &&
        (renderer.reachedBy(unit, repository, files).length > 0 || mayDeploy(unit)),
    );
    const followed = await followAll(others, { ...this.options, repository, renderUnit: renderer.render });
    const more = followed.flatMap(({ groups }) => groups[0]?.startUnit ?? []);
    return [...this.starts, ...more.filter((unit) => !isNamed(unit))];
  }
}
