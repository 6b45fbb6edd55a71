import { keepHeapSmall } from '../../forwarder/heap';
import { linesOfError } from '../../shared/util/errors';
import { print, printJson, warn } from '../output';
import { markdownOf, markdownOfFailure } from './markdown';
import { progressLine } from './progress';
import { describeReport, MAX_NOTICES } from './report';
import { sarifOf } from './sarif';
import { scanPaths } from './scan-paths';
import type { ScanSettings } from './settings';

export interface ScanFlags extends ScanSettings {
  format: 'text' | 'json' | 'sarif' | 'markdown';
}

/** Returns the exit code. */
async function scanAndPrint(paths: string[], { format, ...settings }: ScanFlags): Promise<number> {
  if (paths.length === 0) keepHeapSmall();
  const progress = progressLine();
  const scanning = scanPaths(paths, { ...settings, onProgress: progress.show });
  const { report, refusals, exitCode } = await scanning.finally(progress.clear);
  if (format === 'text') print(describeReport(report));
  else if (format === 'markdown') print(markdownOf(report));
  else printJson(format === 'json' ? report : sarifOf(report));
  // The report says these too, so a person who sees it need not read them twice.
  if (process.stdout.isTTY) return exitCode;
  for (const sentence of (format === 'text' ? refusals : report.unread).slice(0, MAX_NOTICES)) warn(sentence);
  return exitCode;
}

/** Unlike other commands it fails with 2, because 1 means that it found something. */
export async function runScan(paths: string[], flags: ScanFlags): Promise<void> {
  process.exitCode = await scanAndPrint(paths, flags).catch((error) => {
    if (flags.format === 'markdown') print(markdownOfFailure(linesOfError(error)));
    throw Object.assign(error, { exitCode: 2 });
  });
}
