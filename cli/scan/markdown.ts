import { describeRef } from '../../shared/engine/kube';
import { SEVERITIES } from '../../shared/engine/scan/world';
import { printable } from '../../shared/util/printable';
import { counted, cut, some } from '../../shared/util/text';
import { type Lines, paragraphs } from '../output';
import { MAX_NOTICES, type Report } from './report';

// A report as a pull request's comment.

const MAX_PROBLEMS = 25;
const MAX_SENTENCES = 800;
const MAX_NAME = 200;
/** For each of the two lists. GitHub refuses a comment of more than 65,536 characters. */
const MAX_LIST_BYTES = 24_000;
const LABELS = { error: 'Error', warning: 'Warning', note: 'Note' };

/** A word that no forge gives a meaning to. A long run of hexadecimal digits could be taken for a commit. */
const PLAIN_WORD = /^\(?(?![a-f]{7})(?:[a-z]+(?:'[a-z]+)?|\d{1,6})\)?$/i;

/** A forge finds mentions and links even in text that is escaped with backslashes. It looks for none in code. */
function code(text: string): string {
  const shown = printable(text);
  const fence = '`'.repeat(Math.max(0, ...(shown.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return fence.length > 1 ? `${fence} ${shown} ${fence}` : `\`${shown}\``;
}

/** Our sentences hold names from manifests, so each word that is not plainly a word is set as code. */
function prose(text: string): string {
  const words = printable(cut(text, MAX_SENTENCES)).split(/\s+/).filter(Boolean);
  return words
    .map((word, at) => {
      const [, stem = word, ending = ''] = /^(.+?)([.,:;]{0,3})$/.exec(word) ?? [];
      // A number at the start of a line would begin a list.
      const isPlain = PLAIN_WORD.test(stem) && !(at === 0 && /\d/.test(stem));
      return isPlain ? word : code(stem) + ending;
    })
    .join(' ');
}

function itemOf(problem: Report['problems'][number]): string[] {
  const { severity, target, location, summary, advice, clusters } = problem;
  const place = location ? `${cut(location.file, MAX_NAME)}:${location.line}` : cut(describeRef(target), MAX_NAME);
  const lines = [summary, advice, clusters ? `In ${some(clusters, 10)}.` : ''].filter(Boolean);
  return [
    `- **${LABELS[severity]}** ${location ? 'at' : 'in'} ${code(place)} (${code(problem.code)})`,
    ...lines.map((line) => `  ${prose(line)}`),
  ];
}

/** The first items, as many as fit, and how many more there are. */
function listOf<T>(items: T[], most: number, describe: (item: T) => string[]): Lines {
  let bytes = 0;
  const shown = items
    .slice(0, most)
    .map(describe)
    .filter((lines) => {
      bytes += Buffer.byteLength(lines.join('\n'));
      return bytes <= MAX_LIST_BYTES;
    });
  const more = items.length - shown.length;
  return [shown, more > 0 && `- And ${more} more, which ${code('--format json')} lists.`];
}

const notices = (sentences: string[]): Lines => listOf(sentences, MAX_NOTICES, (each) => [`- ${prose(each)}`]);

export function markdownOf({ problems, objects, silenced, unread, complete, base }: Report): Lines {
  const counts = SEVERITIES.flatMap((severity) => {
    const { length } = problems.filter((each) => each.severity === severity);
    return length > 0 ? counted(length, severity) : [];
  });
  const verdict = [counts.join(', '), !complete && 'the scan is incomplete'].filter(Boolean).join(', and ');
  const against = base ? ` against ${code(cut(base.revision, MAX_NAME))} (${code(base.commit.slice(0, 12))})` : '';
  const known = silenced > 0 ? ` Left out ${counted(silenced, 'known problem')}.` : '';
  return paragraphs([
    `### fleetmend: ${verdict || (base ? 'no new problems' : 'no problems')}`,
    listOf(problems, MAX_PROBLEMS, itemOf),
    unread.length > 0 && '**Not checked, or not as written**',
    notices(unread),
    `Checked ${counted(objects, 'object')}${against}.${known}`,
  ]);
}

/** For a scan that failed. Without it, a pull request would keep the comment of an earlier run. */
export const markdownOfFailure = (reasons: string[]): Lines =>
  paragraphs(['### fleetmend: the scan failed, so nothing was checked', notices(reasons)]);
