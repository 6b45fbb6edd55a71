/** These can end a line, move a terminal's cursor, reorder the text or hide in it. */
const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
/**
 * One character of whatever starts a CI command. GitHub Actions obeys "::" at the start of a line. It also obeys "##["
 * anywhere in a line, as Azure Pipelines does "##vso[" and TeamCity "##teamcity[".
 */
const CI_COMMAND = /^\s*:(?=:)|#(?=#\w{0,20}\[)/g;
const SHORT_ESCAPES: Partial<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

const escaped = (character: string): string =>
  SHORT_ESCAPES[character] ??
  character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/**
 * The text as one line that a terminal or a CI system will only display. The escapes are JSON's, so a line of JSON
 * still has the same value afterwards.
 */
export const printable = (text: string): string =>
  text.replace(INVISIBLE, escaped).replace(CI_COMMAND, (start) => start.slice(0, -1) + escaped(start.slice(-1)));
