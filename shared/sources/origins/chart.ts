import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Document } from '../../adapters/files/manifests/documents';
import type { Location } from '../../engine/scan/outline';
import { isFields, type Path, valueAt } from '../../graph/paths';
import { dependenciesOf } from '../render/chart-copy';
import type { Repository } from '../repository';
import type { ChartUnit, Written } from '../unit';
import { orNothing, partOf, readText, readWritten } from '../written';
import { likeness } from './match';
import { type Line, linesOf, lineThatMade } from './template-lines';
import { amongValues } from './values';

/** The chart or subchart that holds a template. */
interface Owner {
  folder: string;
  /** Nothing if the template is in a packed subchart. */
  template?: string;
  /** The one that wins comes first. */
  values: Written[];
}

/** `source` is as Helm gives it, such as shop/charts/db/templates/secret.yaml. */
export function ownerOf(unit: ChartUnit, source: string, repository: Repository): Owner {
  const defaultsOf = (folder: string): Written[] =>
    orNothing(() => readWritten(join(folder, 'values.yaml'), repository));
  let [folder, steps] = [unit.folder, source.split('/').slice(1)];
  let values = [...unit.values.toReversed(), ...defaultsOf(folder)];
  for (; steps[0] === 'charts'; steps = steps.slice(2)) {
    const [, key = ''] = steps;
    const listed = orNothing(() => dependenciesOf(folder, repository)).find(
      ({ name, alias }) => key === (alias ?? name),
    );
    values = values.map((each) => partOf(each, key));
    const inner = listed?.folder ?? join(folder, 'charts', key);
    if (!existsSync(inner)) return { folder, values };
    [folder, values] = [inner, [...values, ...defaultsOf(inner)]];
  }
  return { folder, template: join(folder, ...steps), values };
}

/** Where the value is set that a line such as `name: {{ .Values.db.secret }}` prints. */
function namedValue(values: Written[], line: Line, rendered: unknown): Location | undefined {
  for (const [, keys = ''] of line.text.matchAll(/\.Values\.([\w.]+)/g)) {
    const path = keys.split('.');
    const written = values.find(({ value }) => valueAt(value, path) !== undefined);
    if (written && likeness(valueAt(written.value, path), rendered) === 2) return written.locate(path);
  }
  return undefined;
}

/** Gives a function that says where a field of a rendered object was written: in the values, or else in a template. */
export function chartOrigin(
  unit: ChartUnit,
  repository: Repository,
): (source: string, document: Document, path: Path) => Location {
  const owners = new Map<string, Owner>();
  const linesIn = (file: string): Line[] => orNothing(() => linesOf(readText(file, repository)));
  const at = (file: string, line = 1): Location => ({ file: repository.show(file), line });

  return (source, document, given) => {
    const owner = owners.get(source) ?? ownerOf(unit, source, repository);
    owners.set(source, owner);
    const { folder, template, values } = owner;
    const path = given.length > 0 ? given : ['kind'];
    const value = valueAt(document.value, path);
    const inValues = (hint = ''): Location | undefined =>
      given.length > 0
        ? amongValues(values, isFields(value) ? value.name : value, isFields(value) ? [...path, 'name'] : path, hint)
        : undefined;
    if (!template) return inValues() ?? at(join(folder, 'Chart.yaml'));

    const [lines, rendered] = [linesIn(template), linesOf(document.text)];
    const madeBy = (candidates: Line[], field: Path): Line | undefined => {
      const number = document.lines.lineOf(field);
      return lineThatMade(
        candidates,
        rendered,
        rendered.findIndex((each) => each.number === number),
      );
    };
    function inFile(file: string, line: Line | undefined): Location | undefined {
      if (!line) return undefined;
      // A line such as `name: {{ .secret }}` prints a value that a `with` or a `range` has chosen.
      const printsVariable = /:\s*"?\{\{-?\s*(?:tpl\s+)?(?:\.[a-z]|\.\s|\$\w)[^}]*\}\}"?\s*$/.test(line.text);
      const set = namedValue(values, line, value) ?? (printsVariable && !isFields(value) && inValues(line.text));
      return set || at(file, line.number);
    }
    function inHelpers(): Location | undefined {
      const helpers = orNothing(() => readdirSync(join(folder, 'templates'))).filter((name) => name.startsWith('_'));
      const files = given.length > 0 ? helpers.map((name) => join(folder, 'templates', name)) : [];
      return files.map((file) => inFile(file, madeBy(linesIn(file), path))).find(Boolean);
    }
    const nearestParent = (): Line | undefined =>
      path.map((_, cut) => madeBy(lines, path.slice(0, -cut - 1))).find(Boolean);
    return (
      inFile(template, madeBy(lines, path)) ??
      inValues(lines.map(({ text }) => text).join()) ??
      inHelpers() ??
      at(template, nearestParent()?.number)
    );
  };
}
