// Finds the items of a long list without parsing it, so that they can be parsed one at a time.
// A wrong cut can only fall inside quotes or brackets, and the parser then refuses that piece.

/** Where the items of a list are in a document's text. */
export interface ListText {
  /** False if the document is the list itself, and not a mapping that has it under a key. */
  isUnderKey: boolean;
  /** Where each item starts. In JSON, all but the last end in a comma. In YAML, each starts with its dash. */
  starts: number[];
  /** Where the last item ends. */
  end: number;
  isJson: boolean;
}

/** The end of the JSON string that starts at `at`. */
function endOfString(text: string, at: number): number {
  let end = at + 1;
  while (end < text.length && text[end] !== '"') end += text[end] === '\\' ? 2 : 1;
  return end;
}

function jsonList(text: string, from: number, key: string, maxItems: number): ListText | undefined {
  const isUnderKey = text[from] === '{';
  const listDepth = isUnderKey ? 2 : 1;
  const starts: number[] = [];
  let [depth, lastString] = [0, 0];
  for (let at = from; at < text.length && starts.length <= maxItems; at++) {
    const character = text[at];
    if (character === '"') {
      lastString = at;
      at = endOfString(text, at);
    } else if (character === '[' || character === '{') {
      const isList = character === '[' && (!isUnderKey || text.startsWith(`"${key}"`, lastString));
      if (++depth === listDepth && isList) starts.push(at + 1);
    } else if (character === ']' || character === '}') {
      if (depth-- === listDepth && starts.length > 0) return { isUnderKey, starts, end: at, isJson: true };
    } else if (character === ',' && depth === listDepth && starts.length > 0) starts.push(at + 1);
  }
  return undefined;
}

function yamlList(text: string, from: number, key: string, maxItems: number): ListText | undefined {
  const isUnderKey = text[from] !== '-';
  const listAt = isUnderKey ? text.search(new RegExp(`^["']?${key}["']?:[ \\t]*(?:#.*)?$`, 'm')) : from;
  if (listAt < 0) return undefined;
  // The start of each line that is neither blank nor a comment.
  const lines = /^( *)(?:(-)(?=\s)|[^\s#])/gm;
  lines.lastIndex = isUnderKey ? listAt + 1 : from;
  const starts: number[] = [];
  let [indentation, end] = [-1, text.length];
  for (let line = lines.exec(text); line; line = lines.exec(text)) {
    const [, spaces = '', dash] = line;
    if (starts.length === 0) indentation = spaces.length;
    if (spaces.length > indentation) continue;
    if (!dash || spaces.length < indentation) {
      end = line.index;
      break;
    }
    if (starts.push(line.index) > maxItems) return undefined;
  }
  return starts.length > 0 ? { isUnderKey, starts, end, isJson: false } : undefined;
}

/** The list under `key` at the top of one document, or the list that the document is. */
export function listIn(text: string, key: string, maxItems: number): ListText | undefined {
  const content = /^(?!---|%) *(?=[^\s#])/m.exec(text);
  if (!content) return undefined;
  const from = content.index + content[0].length;
  return (/[[{]/.test(text[from] ?? '') ? jsonList : yamlList)(text, from, key, maxItems);
}
