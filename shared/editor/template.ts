// A Helm template is not YAML. It is read by masking each action with text of the same length, so that every offset
// in the masked text is also right for the template.

/** One `{{ }}`. */
export interface Action {
  start: number;
  end: number;
  text: string;
  /** Such as `if` or `end`, `comment` or `assignment`. An action that prints has none. */
  keyword?: string;
  /** The actions that opened the blocks which the text after this one is in. An `else` takes the place of its `if`. */
  blocks: Action[];
}

const ACTION = /\{\{-?\s*\/\*[\s\S]*?\*\/\s*-?\}\}|\{\{(?:"(?:\\.|[^"\\\n])*"|`[^`]*`|[^"`])*?\}\}/g;
const OPENERS = ['if', 'range', 'with', 'define', 'block'];
/** A mask is a character that numbers its action, and then filler. Both are from Unicode's area for private use. */
const [FIRST_MARK, FILLER] = [0xe000, '\uf8ff'];
const MASK = /([\ue000-\uf8fe])\uf8ff+/g;

export const lineStart = (text: string, at: number): number => (at > 0 ? text.lastIndexOf('\n', at - 1) + 1 : 0);
/** Just after the line's break. */
export const lineEnd = (text: string, at: number): number => text.indexOf('\n', at) + 1 || text.length;
export const lineNumber = (text: string, at: number): number => text.slice(0, at).split('\n').length;
export const columnOf = (text: string, at: number): number =>
  text.slice(lineStart(text, at), at).replace('\uFEFF', '').length;

function keywordOf(text: string): string | undefined {
  const inner = text.replace(/^\{\{-?\s*/, '');
  if (inner.startsWith('/*')) return 'comment';
  return /^\$\w*\s*:?=/.test(inner) ? 'assignment' : /^(?:if|else|end|range|with|define|block)\b/.exec(inner)?.[0];
}

export function actionsIn(text: string): Action[] {
  let blocks: Action[] = [];
  return Array.from(text.matchAll(ACTION), ({ 0: whole, index }) => {
    const keyword = keywordOf(whole);
    const action: Action = { start: index, end: index + whole.length, text: whole, keyword, blocks };
    // In a part of a template, an `end` may close a block that began earlier. What follows it is then a block apart.
    const isUnopened = (blocks.at(-1)?.keyword ?? 'end') === 'end';
    if (keyword === 'end') blocks = isUnopened ? [action] : blocks.slice(0, -1);
    else if (keyword === 'else') blocks = [...blocks.slice(0, -1), action];
    else if (keyword && OPENERS.includes(keyword)) blocks = [...blocks, action];
    return Object.assign(action, { blocks });
  });
}

export const blocksAt = (actions: Action[], at: number): Action[] =>
  actions.findLast(({ end }) => end <= at)?.blocks ?? [];

/** The column at which an action's output begins. */
export function indentOf(action: Action, text: string): number {
  const [, stated] = /\bn?indent\s+(\d+)/.exec(action.text) ?? [];
  return stated ? Number(stated) : columnOf(text, action.start);
}

const replacing = (text: string, actions: Action[], mask: (action: Action, at: number) => string): string =>
  actions.map((action, at) => text.slice(actions[at - 1]?.end ?? 0, action.start) + mask(action, at)).join('') +
  text.slice(actions.at(-1)?.end ?? 0);

/** An action in a key or a value becomes a word. One that has a line to itself, or prints whole lines, becomes blank. */
export function masked(text: string, actions: Action[]): string {
  const bare = replacing(text, actions, (action) => ' '.repeat(action.text.length));
  const words = replacing(text, actions, (action, at) => {
    const [from, to] = [lineStart(bare, action.start), lineEnd(bare, action.start)];
    const isLast = !bare.slice(action.end, to).trim();
    const printsLines = /\bnindent\b/.test(action.text);
    const isInValue = (): boolean =>
      blocksAt(actions, from).at(-1) === blocksAt(actions, to).at(-1) &&
      !['comment', 'assignment'].includes(action.keyword ?? '') &&
      !/\bnindent\b/.test(text.slice(from, to));
    const isBlank = !bare.slice(from, to).trim() || (isLast && (action.keyword ? !isInValue() : printsLines));
    if (isBlank) return ' '.repeat(action.text.length);
    return String.fromCharCode(FIRST_MARK + at).padEnd(action.text.length, FILLER);
  });
  // A line of spaces would set the indentation of a block of text that it begins.
  return words.replace(/^[ \t]+(?=\r?$)/gm, (spaces) => '\n'.repeat(spaces.length));
}

/** Puts the actions back in a text that was read from the masked template. */
export const unmasked = (text: string, actions: Action[]): string =>
  text.replace(MASK, (whole, mark: string) => actions[mark.charCodeAt(0) - FIRST_MARK]?.text ?? whole);
