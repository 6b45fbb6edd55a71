import escapeStringRegexp from 'escape-string-regexp';
import { hasAction } from '../../editor/documents';
import { needsQuotes } from '../../editor/style';
import { lineEnd, lineNumber, lineStart } from '../../editor/template';
import { type Path, valueAt } from '../../graph/paths';
import { filesFor, type Guess, isTemplate, type Search } from './place';
import { spellingsOf } from './spellings';

// A wrong name may be anywhere: in a manifest, a patch, a value, a helper or an action's default. So it is looked for as text.

/** Each pair is a part of the wrong name, and what that part should be. The rest of the name is right, and may be a prefix. */
function partsToSwap(wrong: string, right: string): [string, string][] {
  const [old, now] = [wrong.split('-'), right.split('-')];
  const pairs: [string, string][] = [];
  for (let head = 0; head < old.length && old.slice(0, head).join() === now.slice(0, head).join(); head++)
    for (let tail = 0; head + tail < old.length && head + tail <= now.length; tail++) {
      if (tail > 0 && old.at(-tail) !== now.at(-tail)) break;
      const [from = '', to = ''] = [old, now].map((words) => words.slice(head, words.length - tail).join('-'));
      if (head + tail > 0) pairs.push(to ? [from, to] : head > 0 ? [`-${from}`, ''] : [`${from}-`, '']);
    }
  return pairs;
}

/** Where a word stands by itself, or next to an action or a variable, and is neither a key nor in a comment. */
function offsetsOf(word: string, text: string): number[] {
  const pattern = new RegExp(
    `(?:(?<![\\w.-])|(?<=(?:\\}|%s|:)-)|(?<=%s))${escapeStringRegexp(word)}(?:(?![\\w.-])|(?=-(?:\\{\\{|\\$\\{|%s)))(?!["']?:(?:\\s|$))`,
    'g',
  );
  return Array.from(text.matchAll(pattern), ({ index }) => index).filter(
    (at) => !/(?:^|\s)#/.test(text.slice(lineStart(text, at), at)),
  );
}

function swapped(text: string, at: number, old: string, now: string): string {
  const [before, after] = [text.slice(0, at), text.slice(at + old.length)];
  const isWholeAndPlain =
    /[:,[-]\s+$|\[$/.test(before.slice(-80)) && /^(?:\s*(?:$|[,\]}#])|\r?\n)/.test(after.slice(0, 80));
  return before + (isWholeAndPlain && !/\$?\{/.test(now) && needsQuotes(now) ? JSON.stringify(now) : now) + after;
}

/** For `name: {{ include "x.fullname" . }}` where another action was meant. A value is never replaced by a fixed text. */
function otherAction(text: string, line: number, spellings: string[]): string[] {
  const lines = text.split('\n');
  const [, start = '', action = '', end = ''] =
    /^([\s-]*\w+:\s+"?)(.*\{\{.*\}\}[\w.-]*)(.*\r?)$/.exec(lines[line - 1] ?? '') ?? [];
  if (!action || action.includes('.Values')) return [];
  return spellings.filter(hasAction).map((spelling) => lines.with(line - 1, start + spelling + end).join('\n'));
}

/** Guesses that replace the wrong text where it is written. `moreFiles` are those that may hold Flux's variables. */
export function* wordGuesses(search: Search, path: Path, wanted: string, moreFiles: string[]): Generator<Guess> {
  const { goal, checkout, drafts } = search;
  const present = valueAt(goal.made.object, path);
  if (typeof present !== 'string' || !present) return;
  const location = goal.made.locate(path);
  const home = checkout.fileAt(location);
  const spellings = spellingsOf(search, path, wanted);
  const words: [string, string[]][] = [
    [present, spellings],
    ...partsToSwap(present, wanted).map(([old, now]): [string, string[]] => [old, [now]]),
  ];
  const places = [...new Set([...filesFor(search, path), ...moreFiles])].flatMap((file) => {
    const text = checkout.textOf(file, drafts) ?? '';
    return words.flatMap(([old, news]) =>
      offsetsOf(old, text).map((at) => {
        const distance = file === home ? Math.abs(lineNumber(text, at) - location.line) : 1e6;
        return { file, text, at, old, news, distance };
      }),
    );
  });
  for (const { file, text, at, old, news } of places.sort((a, b) => a.distance - b.distance)) {
    const [from, to] = [lineStart(text, at), lineEnd(text, at)];
    // A RoleBinding's subject that names no namespace is in the binding's own, wherever an overlay puts that.
    const mayGo =
      goal.made.object.kind === 'RoleBinding' &&
      wanted === goal.made.object.metadata.namespace &&
      /^\s*namespace:/.test(text.slice(from, to));
    for (const now of news.filter((each) => each !== old && (isTemplate(file) || !hasAction(each)))) {
      if (mayGo && now === 'default' && wanted !== 'default') yield { [file]: text.slice(0, from) + text.slice(to) };
      yield { [file]: swapped(text, at, old, now) };
    }
  }
  const isFromSettings =
    goal.made.unit.type === 'chart' &&
    goal.made.unit.settings.some((each) => words.some(([old]) => each.includes(old)));
  if (isTemplate(home) && !isFromSettings)
    for (const text of otherAction(checkout.textOf(home, drafts) ?? '', location.line, spellings))
      yield { [home]: text };
}
