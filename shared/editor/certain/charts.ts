import type { Edit } from '../../engine/edits/edit';
import type { AnyObject } from '../../engine/graph/references';
import { isFields } from '../../graph/paths';
import type { Document } from '../documents';
import { actionsIn } from '../template';
import { Doubt, orDoubt } from './doubt';
import { folderOf, isYaml, listAt, type Repository, textAt, type Written, within } from './repository';
import { chartFoldersIn } from './units';

export interface Chart {
  folder: string;
  name: string;
  version?: string;
  dependencies: unknown[];
  /** Its templates and helpers. */
  files: string[];
}

/** Of a chart that is not in the repository, only the name is known. */
export type NamedChart = Pick<Chart, 'name'> & Partial<Chart>;

/** One document of a template. Its actions stay as they are written. */
export interface Template extends Written {
  document: Document;
}

export const chartsOf = (repository: Repository): Chart[] =>
  repository.once('charts', () =>
    chartFoldersIn(repository).flatMap((folder) => {
      const about = orDoubt(() => repository.written(within(folder, 'Chart.yaml'))[0]?.value);
      return {
        folder,
        name: textAt(about, 'name') ?? folder.split('/').at(-1) ?? '',
        version: textAt(about, 'version'),
        dependencies: listAt(about, 'dependencies'),
        files: repository.filesUnder(within(folder, 'templates')).filter((path) => /\.(?:ya?ml|tpl)$/.test(path)),
      };
    }),
  );

/** The name of the chart that holds an edit's object, and the template in it if Helm has said which. */
export function originOf({ chart }: Edit): { name?: string; template?: string } {
  const [, name = chart?.name, template] = /([^/]+)\/(templates\/.*)$/.exec(chart?.template ?? '') ?? [];
  return { name, template };
}

/** The charts that use this one. They give it values of their own. */
export const parentsOf = (repository: Repository, { folder, name }: Chart): Chart[] =>
  chartsOf(repository).filter(
    (other) =>
      within(other.folder, 'charts') === folderOf(folder) ||
      other.dependencies.some((each) => textAt(each, 'name') === name),
  );

/** Whether it is a copy that "helm dependency update" would replace. */
export const isFetched = (repository: Repository, chart: Chart): boolean =>
  parentsOf(repository, chart).some(
    ({ folder, dependencies }) =>
      within(folder, 'charts') === folderOf(chart.folder) &&
      dependencies.some((each) => textAt(each, 'name') === chart.name && textAt(each, 'repository')),
  );

export const isHelper = (path: string): boolean => !isYaml(path) || /\/_[^/]*$/.test(path);

/** The documents of some kind in a chart's files. It throws a doubt if a file might hide one. */
export function templatesOf(repository: Repository, files: string[], kind: string): Template[] {
  const declared = new RegExp(`^\\uFEFF?\\{?"?kind"?:.*(?:\\b${kind}\\b|\\{\\{)`, 'm');
  return files.flatMap((path) => {
    if (!declared.test(repository.text(path))) return [];
    if (isHelper(path)) throw new Doubt('printed', [path]);
    return repository.documents(path, true).flatMap((document) => {
      const written = textAt(document.value, 'kind') ?? '';
      if (written !== kind && !written.includes('{{')) return [];
      const value = document.value as AnyObject;
      const metadata = {
        ...(isFields(value.metadata) && value.metadata),
        name: textAt(value, 'metadata', 'name') ?? '{{ }}',
      };
      return { path, piece: document.index, at: [], document, value: { ...value, metadata } };
    });
  });
}

/** A template's text as a glob. `print` gives an action's output if that is known. */
export function globOf(text: string, print: (action: string) => string | undefined = () => undefined): string {
  const actions = actionsIn(text);
  if (actions.some(({ keyword }) => keyword)) return '*';
  return actions.reduceRight(
    (whole, { start, end, text: action }) => whole.slice(0, start) + (print(innerOf(action)) ?? '*') + whole.slice(end),
    text,
  );
}

/** An action without its braces, its `$`, and the filters that leave a name as it is. */
export const innerOf = (action: string): string =>
  action
    .replace(/^\{\{-?|-?\}\}$/g, '')
    .replace(/\$(?=\.|\s|$)/g, (_, at: number, whole: string) => (whole[at + 1] === '.' ? '' : '.'))
    .replace(/\|\s*(?:s?quote|toString)\b/g, '')
    .replace(/^\s*template\b/, 'include')
    .replace(/\s+/g, ' ')
    .trim();

/** Whether a helper is the one that "helm create" writes for a release's full name. */
export function isUsualFullName(repository: Repository, { files }: Chart, helper: string): boolean {
  const body = files
    .filter(isHelper)
    .flatMap((path) => repository.text(path).split(/\bdefine\s+/))
    .find((part) => part.startsWith(`"${helper}"`));
  const marks = ['.Values.fullnameOverride', 'contains $name .Release.Name', 'printf "%s-%s" .Release.Name $name |'];
  return marks.every((mark) => body?.includes(mark));
}
