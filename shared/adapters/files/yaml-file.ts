import type * as z from 'zod';
import { MultilineError } from '../../util/errors';
import { MAX_SETTINGS_BYTES, parseSettings } from '../../util/yaml-settings';
import { readTextFile } from './text-file';

/** Reads settings that a person wrote. Every complaint names the file and line. `blanks` are for keys with no value. */
export function readYamlFile<T>(file: string, what: string, schema: z.ZodType<T>, blanks?: Record<string, unknown>): T {
  const parsed = parseSettings(readTextFile(file, what, MAX_SETTINGS_BYTES), what, schema, blanks);
  if ('settings' in parsed) return parsed.settings;
  throw new MultilineError(parsed.mistakes.map(({ line, message }) => `${file}${line ? `:${line}` : ''}: ${message}`));
}
