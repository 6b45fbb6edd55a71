import { type FieldChange, withChanges } from '../../engine/edits/field-changes';
import { podsOf } from '../../engine/graph/references';
import { type Path, pathTo, valueAt } from '../../graph/paths';
import { innerOf, type Template } from './charts';
import type { Install } from './releases';
import { listAt, type Written } from './repository';
import { fieldsFor, giveAll, type Search } from './site';
import { holdersOf } from './values';

/** A list in the values that a template prints whole, and what the edit changes in it. */
export interface PrintedList extends Written<unknown> {
  /** Its path in the values. */
  source: Path;
  changes: FieldChange[];
}

function listsOf({ value }: Template): Path[] {
  const inPods = podsOf(value)
    .map(pathTo)
    .flatMap((pod) => [
      ...['volumes', 'imagePullSecrets'].map((key) => [...pod, key]),
      ...['containers', 'initContainers'].flatMap((key) =>
        listAt(value, ...pod, key).flatMap((_, at) => ['env', 'envFrom'].map((list) => [...pod, key, at, list])),
      ),
    ]);
  return [['rules'], ['imagePullSecrets'], ...inPods].filter((path) => valueAt(value, path) !== undefined);
}

/** The values that are printed into a list with `toYaml`, directly or under `with`. */
function sourcesOf({ document }: Template, list: Path): Path[] {
  const printing = document.source.actions.filter(({ keyword }) => !keyword);
  const inList = document.actionsAt(list);
  const line = document.lineOf(list);
  const lineAt = (offset: number): number => document.source.text.slice(0, offset).split('\n').length;
  return inList.flatMap((text) => {
    const action = printing.find((each) => each.text === text && lineAt(each.start) >= line);
    const [, printed] = /^toYaml (\.[\w.]*) \| n?indent \d+$/.exec(innerOf(text)) ?? [];
    const around = action?.blocks.findLast(({ keyword }) => keyword !== 'if');
    const source = printed === '.' ? around && /^with (\S+)$/.exec(innerOf(around.text))?.[1] : printed;
    return source?.startsWith('.Values.') ? [source.split('.').slice(2)] : [];
  });
}

/** The printed lists that have what the edit is about. One with no changes has the edit already. */
export function printedListsFor(search: Search, install: Install, template: Template): PrintedList[] {
  const { edit } = search;
  return listsOf(template).flatMap((list) =>
    sourcesOf(template, list).flatMap((source) =>
      holdersOf(search, install, source).flatMap((holder) => {
        const items = Array.isArray(holder.value) ? holder.value : [];
        const object = withChanges(template.value, [{ path: list, set: items as never }]);
        const fields = fieldsFor(edit, object);
        const inside = fields?.changes.filter(({ path }) => list.every((step, at) => path[at] === step)) ?? [];
        const isAdding = edit.change === 'add-rules' || edit.change === 'add-pull-secret';
        const isItsList = isAdding
          ? list.at(-1) === (edit.change === 'add-rules' ? 'rules' : 'imagePullSecrets')
          : inside.length > 0;
        if (!isItsList || (edit.change === 'add-rules' && !fields?.isMade && !giveAll(edit.has, items))) return [];
        const changes = fields?.isMade ? [] : inside.map((each) => ({ ...each, path: each.path.slice(list.length) }));
        return { ...holder, source, changes };
      }),
    ),
  );
}
