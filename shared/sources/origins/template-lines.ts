import { matchesGlob } from '../../util/text';
import { best } from './match';

/** How many lines on each side help to tell similar lines apart. */
const NEIGHBOURS = 25;
/** How many lines of a template may be passed over between two that were rendered. */
const MAX_GAP = 8;

/** A line that holds YAML, in a template or in what it rendered. */
export interface Line {
  number: number;
  text: string;
  /** The first line of a list's item counts as a little less indented than the item's other lines. */
  indent: number;
  /** With a star for each action. */
  pattern: string;
}

/** Comments, and lines that are nothing but actions, are left out. Quotes are too, since an action may add them. */
export function linesOf(text: string): Line[] {
  return text.split(/\r?\n/).flatMap((line, at) => {
    const [lead = ''] = /^[\s-]*/.exec(line) ?? [];
    const pattern = line
      .slice(lead.length)
      .replace(/\{\{.*?\}\}/g, '*')
      .replace(/(?:^|\s)#.*|["']/g, '')
      .trim();
    const indent = lead.length - (lead.includes('-') ? 0.5 : 0);
    return /[^*\s]/.test(pattern) ? { number: at + 1, text: line, indent, pattern } : [];
  });
}

const fits = (template?: Line, rendered?: Line): boolean =>
  template !== undefined && rendered !== undefined && matchesGlob(template.pattern, rendered.pattern);

/** The first lines of the keys and items that a line is under, the nearest first. */
function parentsOf(lines: Line[], at: number): Line[] {
  const parents: Line[] = [];
  for (const line of lines.slice(0, at).reverse())
    if (line.indent < ((parents.at(-1) ?? lines[at])?.indent ?? 0)) parents.push(line);
  return parents;
}

/** How well the lines before (-1) or after (1) agree. Nearer lines count for more, and so do those with no action. */
function agreement(template: Line[], from: number, rendered: Line[], at: number, direction: 1 | -1): number {
  let [score, position] = [0, from];
  for (let distance = 1; distance <= NEIGHBOURS; distance++) {
    for (let gap = 1; gap <= MAX_GAP; gap++) {
      const line = template[position + gap * direction];
      if (!fits(line, rendered[at + distance * direction])) continue;
      score += (line?.pattern.includes('*') ? 1 : 2) / (distance + gap);
      position += gap * direction;
      break;
    }
  }
  return score;
}

/** The line of a template that most likely made one rendered line. Helm does not say, so this goes by their likeness. */
export function lineThatMade(template: Line[], rendered: Line[], at: number): Line | undefined {
  const parents = parentsOf(rendered, at);
  const found = best([...template.keys()], (index) => {
    if (!fits(template[index], rendered[at])) return 0;
    if (
      !parentsOf(template, index)
        .slice(0, 3)
        .every((parent, depth) => fits(parent, parents[depth]))
    )
      return 0;
    const literal = template[index]?.pattern.replaceAll('*', '').length ?? 0;
    return 1 + literal / 4 + agreement(template, index, rendered, at, -1) + agreement(template, index, rendered, at, 1);
  });
  return found === undefined ? undefined : template[found];
}
