import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { canonical } from '../../util/text';
import { partsOf, render } from '../render';
import type { RenderOptions } from '../render/tools';
import { isFolder, isInside, type Repository, realPath } from '../repository';
import type { Rendered, Unit } from '../unit';
import { isChart } from '../walk';
import { orNothing } from '../written';

/** All the settings that a unit's output depends on. */
const settingsOf = (unit: Unit): object =>
  unit.type === 'chart' ? { ...unit, values: unit.values.map(({ value }) => value) } : unit;

/** Renders a unit only once for each state of its files. A proof renders a repository many times, and changes little in it. */
export class Renderer {
  readonly #outputs = new Map<string, Promise<Rendered[]>>();
  readonly #inCharts = new Map<string, string[]>();

  /** The real paths of the files in some parts, such as a group's. A chart stands for all that is in it. */
  filesIn(parts: string[]): string[] {
    const files = parts.flatMap((part) => {
      if (!isChart(part)) return isFolder(part) ? [] : part;
      if (!this.#inCharts.has(part)) {
        const names = orNothing(() => readdirSync(part, { recursive: true, encoding: 'utf8' }));
        const real = names
          .filter((name) => !/^(?:\.git|node_modules)\b/.test(name))
          .flatMap((name) => realPath(join(part, name)) ?? []);
        this.#inCharts.set(part, real.filter((path) => !isFolder(path)).sort());
      }
      return this.#inCharts.get(part) ?? [];
    });
    return [...new Set(files)];
  }

  filesOf = (unit: Unit, repository: Repository): string[] =>
    this.filesIn([...partsOf(unit, repository), ...((unit.type === 'chart' && unit.valuesFiles) || [])]);

  /** Those of the files that a unit reads. A new file in a chart is not on disk yet. */
  reachedBy(unit: Unit, repository: Repository, files: string[]): string[] {
    const own = new Set(files.length > 0 ? this.filesOf(unit, repository) : []);
    return files.filter((file) => own.has(file) || (unit.type === 'chart' && isInside(unit.folder, file)));
  }

  render = (unit: Unit, options: RenderOptions): Promise<Rendered[]> => {
    const { drafts } = options.repository;
    const edited = this.reachedBy(unit, options.repository, [...drafts.keys()]);
    const key = canonical([settingsOf(unit), edited.map((file) => [file, drafts.get(file)])]);
    const output = this.#outputs.get(key) ?? render(unit, options);
    this.#outputs.set(key, output);
    return output;
  };
}
