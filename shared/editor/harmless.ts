import { isScalar } from 'yaml';
import { valueAt } from '../graph/paths';
import { documentsOrNone } from './documents';
import { endOf, type Spot, spotsIn, startOf } from './nodes';
import { type Piece, piecesOf } from './pieces';
import { actionsIn } from './template';

// Any key of a values file may hold a password, and so may a comment. So text is hidden unless it is known to be harmless.

const HARMLESS_KEY =
  /^(?:apiVersion|kind|name|namespace|type|apiGroups?|resources|resourceNames|nonResourceURLs|verbs|components|bases|op|path|image|imagePullPolicy|pullPolicy|tag|version|chart|interval|replicas|replicaCount|mountPath|subPath|protocol|port|containerPort|cpu|memory|restartPolicy|schedule|namePrefix|nameSuffix|serviceAccount|existingSecret|(?:secret|serviceAccount|release)Name)$/;
const HARMLESS_FIELD = /(?:^|\.)(?:(?:labels|matchLabels)\..*|(?:\w+KeyRef|items)\.key)$/;
const HOLDS_VALUES = /^(?:data|stringData|literals)$|(?:password|passwd|token)$/i;
const HOLDS_NO_VALUES = /^(?:(?:Cluster)?Role(?:Binding)?|ServiceAccount)$/;
/** A comment in such an object is about its names. One in a Secret, a release or a values file may be an old password. */
const HAS_PLAIN_COMMENTS =
  /^(?:(?:Cluster)?Role(?:Binding)?|ServiceAccount|Ingress|Pod|Deployment|(?:Stateful|Daemon|Replica)Set|(?:Cron)?Job)$/;
/** A text in an action may be a password's default, unless it names a helper or an API. */
const NAMED_IN_ACTION = /\b(?:include|template|define|Has)\s+"[^"]*"/g;

/** `isEdited` says whether the text between two offsets is what an edit changed. */
type IsEdited = (from: number, to: number) => boolean;

function isHarmless({ node, path }: Spot, isEdited: boolean, isSecret: boolean): boolean {
  if (!isScalar(node) || node.type?.startsWith('BLOCK')) return false;
  const keys = path.filter((step) => typeof step === 'string');
  const [key = ''] = keys.slice(-1);
  const isInValues = keys.slice(0, -1).some((each) => /^(?:data|stringData)$/.test(each));
  if (HOLDS_VALUES.test(key) || isInValues) return false;
  if (isEdited || HARMLESS_KEY.test(key) || HARMLESS_FIELD.test(keys.join('.'))) return true;
  return !isSecret && typeof node.value === 'boolean';
}

function rangesIn({ document: { root, source, value }, offset }: Piece, isEdited: IsEdited): [number, number][] {
  const rangeOf = (node: unknown): [number, number] => [offset + startOf(node), offset + endOf(node, source)];
  const kind = String(valueAt(value, ['kind']));
  if (HOLDS_NO_VALUES.test(kind) && !valueAt(value, ['metadata', 'annotations'])) return [rangeOf(root.node)];
  return spotsIn(root).flatMap((spot) => [
    ...(spot.key ? [rangeOf(spot.key)] : []),
    ...(isHarmless(spot, isEdited(...rangeOf(spot.node)), kind === 'Secret') ? [rangeOf(spot.node)] : []),
  ]);
}

/** A values file may have a `kind` too, so the document must be a whole object. */
const hasPlainComments = ({ document: { value } }: Piece): boolean =>
  HAS_PLAIN_COMMENTS.test(String(valueAt(value, ['kind']))) &&
  ['apiVersion', 'metadata'].every((key) => valueAt(value, [key]));

/** The length of the comment that follows an offset on its line, with what comes between. */
const commentAfter = (text: string, at: number): number => /^[ \t\]}]*[ \t]#.*/.exec(text.slice(at))?.[0].length ?? 0;

/**
 * The text, with a NUL for each character that might be part of a Secret's value. `withComments` also shows a comment
 * that follows harmless text in a workload or an RBAC object.
 */
export function withOnlyHarmless(text: string, isEdited: IsEdited, withComments = false): string {
  const actions = actionsIn(text);
  const pieces = [...piecesOf(text, false), ...(actions.length > 0 ? piecesOf(text, true) : [])];
  // Where the whole does not parse, an edited line is read by itself.
  const isRead = pieces.some(({ document }) => document.source.text === text);
  const lines = (isRead ? [] : [...text.matchAll(/.+/g)])
    .filter(({ 0: line, index }) => isEdited(index, index + line.length))
    .flatMap(({ 0: line, index }) =>
      documentsOrNone(line, { isTemplate: true }).map((document) => ({ document, offset: index })),
    );
  const isShown = new Uint8Array(text.length);
  for (const piece of [...pieces, ...lines]) {
    const showsComments = withComments && hasPlainComments(piece);
    for (const [from, to] of rangesIn(piece, isEdited))
      isShown.fill(1, from, to + (showsComments ? commentAfter(text, to) : 0));
  }
  for (const { start, end, text: action } of actions) {
    const isPlain = /^\{\{-?\s*(?:[.$]|if|else|end|range|with|include|template|define|toYaml)/.test(action);
    if (isPlain && !/["`]|\d{3}/.test(action.replace(NAMED_IN_ACTION, ''))) isShown.fill(1, start, end);
  }
  return text.replace(/[^\s[\]{},:|>-]/g, (character, at: number) => (isShown[at] ? character : '\0'));
}
