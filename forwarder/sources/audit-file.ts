import { parseAuditLine } from '../../shared/findings/audit-log';
import { inMiB } from '../../shared/util/sizes';
import { followFile, MAX_LINE_BYTES } from '../follow-file';
import { expectEntries, reportAuditEntry } from './audit';
import type { SourceContext } from './source';

const NAME = 'audit log';
const CODE_FIELD = 'code":';
const [SPACE, FOUR] = Buffer.from(' 4');

const ADVICE: Partial<Record<string, string>> = {
  ENOENT: "It does not exist. Check the API server's --audit-log-path, and that this runs on the same node.",
  EACCES: 'This user may not read it. The API server writes it for root alone.',
  EISDIR: 'It is a folder. Name the file in it.',
};

/** The entries of refused requests among whole lines. Nearly all lines are successes, and those are not even decoded. */
export function* refusalsIn(lines: Buffer): Generator<unknown> {
  for (let at = lines.indexOf(CODE_FIELD); at >= 0; at = lines.indexOf(CODE_FIELD, at + 1)) {
    const value = at + CODE_FIELD.length + Number(lines[at + CODE_FIELD.length] === SPACE);
    if (lines[value] !== FOUR || !['403', '422'].includes(lines.toString('latin1', value, value + 3))) continue;
    const start = lines.lastIndexOf('\n', at) + 1;
    at = lines.indexOf('\n', at);
    yield parseAuditLine(lines.toString('utf8', start, at));
  }
}

export function watchAuditFile(context: SourceContext, path: string): void {
  const { sourceHealth, signal, outbox, log } = context;
  const advice = `Check that the API server writes ${path}, and that its audit policy covers ServiceAccounts.`;
  const heard = expectEntries(context, NAME, () => advice);
  const blind = (why: string): void => sourceHealth.set(NAME, 'blind', `Cannot read ${path}. ${why}`, true);
  sourceHealth.expect(NAME);
  void followFile(path, signal, {
    onOpen: () => sourceHealth.set(NAME, 'ok'),
    onError: ({ code = '', message }) => blind(ADVICE[code] ?? message),
    onLongLine() {
      outbox.dropped++;
      log(`A line of ${path} is longer than ${inMiB(MAX_LINE_BYTES)}, and was not read. Audit at the level Metadata.`);
    },
    onLines(lines) {
      if (!lines.includes('"auditID"'))
        return blind("Its lines are not audit entries in JSON. Check the API server's --audit-log-format.");
      heard();
      for (const entry of refusalsIn(lines)) reportAuditEntry(context, entry);
    },
  });
}
