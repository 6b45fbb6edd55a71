import { parseAllDocuments, visit } from 'yaml';
import { printable } from '../shared/util/printable';

/** JSON writes a character above U+FFFF as two escapes, which kubectl's YAML parser refuses. */
const quoted = (value: string): string =>
  JSON.stringify(value).replace(
    /(?=\p{Cf})[\u{10000}-\u{10ffff}]/gu,
    (character) => `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`,
  );

/**
 * YAML as lines to print. A value that spans lines, or that printing would escape, is put on one line in double quotes.
 * YAML reads escapes there, so what is printed still means the same.
 */
export function yamlLines(yaml: string): string[] {
  let [safe, copiedTo] = ['', 0];
  for (const document of parseAllDocuments(yaml)) {
    visit(document, {
      Scalar(_, { value, range }) {
        if (typeof value !== 'string' || !range) return;
        const written = yaml.slice(range[0], range[1]).replace(/\n$/, '');
        if (printable(written) === written) return;
        safe += yaml.slice(copiedTo, range[0]) + quoted(value);
        copiedTo = range[0] + written.length;
      },
    });
  }
  return (safe + yaml.slice(copiedTo)).trimEnd().split('\n');
}
