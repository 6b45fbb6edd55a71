// Finds values in an object by a written path, such as spec.tls[].secretName.
//
//   a.b      The field b of the field a. A list stands for each of its items, whether or not [] is written.
//   a|b      Either field.
//   *Ref     Any field whose name fits.
//   **       Any number of levels.
//   ["a.b"]  A field whose name has dots or slashes.
//   ../a     Begins one mapping further out.
//   /a       Begins at the top of the object.

/** The keys and indexes that lead to a value in an object. */
export type Path = (string | number)[];

/** A value, and where it is. */
export interface Place {
  value: unknown;
  parent?: Place;
  step?: string | number;
}

type Step = string | RegExp;

interface Route {
  /** How many mappings to go out first. */
  outwards: number;
  steps: Step[];
}

const ANY_LEVELS = '**';
const MAX_LEVELS = 12;
const MAX_ROUTES = 5000;
const STEP = /\["([^"]+)"\]|([\w*|-]+)/g;

export const isFields = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;

export const valueAt = (value: unknown, path: Path): unknown =>
  path.reduce((part, key) => (isFields(part) && Object.hasOwn(part, key) ? part[key] : undefined), value);

function stepOf(text: string): Step {
  if (text === ANY_LEVELS || !/[*|]/.test(text)) return text;
  return new RegExp(`^(?:${text.replace(/[^\w*|]/g, '\\$&').replaceAll('*', '.*')})$`);
}

const routes = new Map<string, Route>();

function routeOf(written: string): Route {
  const known = routes.get(written);
  if (known) return known;
  const route = {
    outwards: written.startsWith('/') ? Infinity : (/^(?:\.\.\/)*/.exec(written)?.[0].length ?? 0) / '../'.length,
    steps: [...written.replaceAll('[*]', '').matchAll(STEP)].map(([, quoted, plain]) => stepOf(quoted ?? plain ?? '')),
  };
  if (routes.size >= MAX_ROUTES) routes.clear();
  routes.set(written, route);
  return route;
}

/** The nearest mapping around a value. */
export function holderOf(place: Place): Place {
  const { parent = place } = place;
  return Array.isArray(parent.value) && parent !== place ? holderOf(parent) : parent;
}

export function pathTo(place: Place): Path {
  const path: Path = [];
  for (let at: Place | undefined = place; at?.step !== undefined; at = at.parent) path.push(at.step);
  return path.toReversed();
}

function walk(place: Place, steps: Step[], next: number, found: Place[], levels = 0): void {
  const { value } = place;
  const step = steps[next];
  if (value === undefined || value === null || levels > MAX_LEVELS) return;
  if (Array.isArray(value)) {
    for (const [at, item] of value.entries())
      walk({ value: item, parent: place, step: at }, steps, next, found, levels);
    return;
  }
  if (step === undefined) return void found.push(place);
  if (!isFields(value)) return;
  const into = (key: string): Place => ({ value: value[key], parent: place, step: key });
  if (step === ANY_LEVELS) {
    walk(place, steps, next + 1, found);
    for (const key of Object.keys(value)) if (isFields(value[key])) walk(into(key), steps, next, found, levels + 1);
  } else if (typeof step === 'string') {
    if (Object.hasOwn(value, step)) walk(into(step), steps, next + 1, found);
  } else for (const key of Object.keys(value)) if (step.test(key)) walk(into(key), steps, next + 1, found);
}

/** Every value at a written path. With no path, there are none. */
export function placesAt(from: Place, written: string | undefined): Place[] {
  if (written === undefined) return [];
  const { outwards, steps } = routeOf(written);
  let start = from;
  for (let left = outwards; left > 0 && start.parent; left--) start = holderOf(start);
  const found: Place[] = [];
  walk(start, steps, 0, found);
  return found;
}

/** Empty for a mapping. YAML makes a number of a name such as 123. */
export const textIn = ({ value }: Place): string => (isFields(value) ? '' : String(value));

/** The first text at a written path, unless it is empty. */
export function textAt(from: Place, written: string | undefined): string | undefined {
  const [first] = placesAt(from, written);
  return (first && textIn(first)) || undefined;
}
