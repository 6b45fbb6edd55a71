import { isScalar } from 'yaml';
import { valueAt } from '../graph/paths';
import { type Document, documentsOrNone } from './documents';
import { endOf, spotsIn, startOf } from './nodes';
import { actionsIn, lineEnd, lineStart } from './template';

/** A document that was read from a part of a file. The part begins at `offset`, and its text is the document's source. */
export interface Piece {
  document: Document;
  offset: number;
}

/** The keys under which kustomize, Flux and Argo CD keep YAML as text. */
const HOLDS_YAML = /^(?:patch|patchesStrategicMerge|values|.*\.ya?ml)$/;
/** A list that an edit may add to, with the lines that are under it. */
const LIST = /^( *)(?:rules|subjects|imagePullSecrets):.*\n(?:(?:\1[ #].*|\1-(?!--).*|\s*\{\{.*|#.*|\s*)(?:\n|$))*/gm;

const piecesAt = (text: string, offset: number, end: number, isTemplate: boolean): Piece[] =>
  documentsOrNone(text.slice(offset, end), { isTemplate }).map((document) => ({ document, offset }));

function embeddedIn(text: string, { document: { root, source, value, isTemplate }, offset }: Piece): Piece[] {
  if (valueAt(value, ['kind']) === 'Secret') return [];
  return spotsIn(root).flatMap(({ node, path }) => {
    const key = String(path.findLast((step) => typeof step === 'string'));
    if (!isScalar(node) || node.type !== 'BLOCK_LITERAL' || !HOLDS_YAML.test(key)) return [];
    const [from, to] = [lineEnd(source.text, startOf(node)), lineEnd(source.text, endOf(node, source))];
    return piecesAt(text, offset + from, offset + to, isTemplate);
  });
}

/** The branches of a template may not parse together. Its lists and its helpers often do, each by itself. */
function partsOfTemplate(text: string): Piece[] {
  const actions = actionsIn(text);
  const helpers = actions.flatMap((action, at) => {
    const close = action.keyword === 'define' && actions.slice(at).find(({ blocks }) => !blocks.includes(action));
    return close ? piecesAt(text, lineEnd(text, action.end), lineStart(text, close.start), true) : [];
  });
  // With a line break of two characters, a dot would stop at the first.
  const lists = [...text.replaceAll('\r', ' ').matchAll(LIST)];
  return [...helpers, ...lists.flatMap(({ 0: list, index }) => piecesAt(text, index, index + list.length, true))];
}

/** All the YAML in a file: its documents, then the YAML that they hold as text, then the parts of a template. They may overlap. */
export function piecesOf(text: string, isTemplate: boolean): Piece[] {
  const whole = piecesAt(text, 0, text.length, isTemplate);
  const embedded = whole.flatMap((piece) => embeddedIn(text, piece));
  const deeper = embedded.flatMap((piece) => embeddedIn(text, piece));
  return [...whole, ...embedded, ...deeper, ...(isTemplate ? partsOfTemplate(text) : [])];
}

/** The file, with a new text for one of its pieces. */
export const withPiece = (text: string, { document, offset }: Piece, changed: string): string =>
  text.slice(0, offset) + changed + text.slice(offset + document.source.text.length);
