export const MIB = 1024 * 1024;

export const inMiB = (size: number): string => `${size / MIB} MiB`;

/** About what V8 needs for a value besides its text, and for an object or array besides its values. */
const VALUE_OVERHEAD = 16;
const OBJECT_OVERHEAD = 40;

/** About how many bytes of memory some parsed JSON takes. The length of its text is no guide, since `{}` takes 56. */
export function sizeInMemory(json: unknown): number {
  let size = 0;
  // A loop, because a custom resource may be nested more deeply than the stack allows.
  const waiting = [json];
  while (waiting.length > 0) {
    const value = waiting.pop();
    size += VALUE_OVERHEAD;
    if (typeof value === 'string') size += value.length;
    else if (typeof value === 'object' && value !== null) {
      size += OBJECT_OVERHEAD;
      if (Array.isArray(value)) for (const part of value) waiting.push(part);
      else
        for (const key in value) {
          size += key.length;
          waiting.push((value as Record<string, unknown>)[key]);
        }
    }
  }
  return size;
}
