const MAX_REMEMBERED = 5000;
/** Recent strings. Manifests repeat most of theirs: kinds, namespaces, labels and verbs. */
const remembered = new Map<string, string>();

function shared(text: string): string {
  // Looking it up also makes V8 join a string that the parser built line by line, and free those pieces.
  const known = remembered.get(text);
  if (known !== undefined) return known;
  if (remembered.size >= MAX_REMEMBERED) remembered.clear();
  remembered.set(text, text);
  return text;
}

/**
 * An equal value that takes less memory, which matters because a scan keeps every object until it ends.
 * Equal strings become one, and lists lose the spare room that they grew with. Mappings are changed in place.
 */
export function compact<T>(value: T): T {
  if (typeof value === 'string') return shared(value) as T;
  if (Array.isArray(value)) return value.map(compact) as T;
  if (typeof value === 'object' && value !== null && !ArrayBuffer.isView(value))
    for (const key in value) value[key] = compact(value[key]);
  return value;
}
