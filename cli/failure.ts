import { KubeError } from '../shared/engine/kube';
import { messageOf, NotFound } from '../shared/util/errors';
import { printable } from '../shared/util/printable';

/** Each way in which a command can fail, as --json names it, with its exit code. */
const EXIT_CODES = {
  failed: 1,
  invalid: 1,
  conflict: 1,
  'not-configured': 1,
  'back-end-failed': 1,
  'older-back-end': 1,
  'out-of-reach': 1,
  'cluster-unreachable': 1,
  'cluster-refused': 1,
  usage: 2,
  'not-found': 3,
  unreachable: 4,
  'not-allowed': 5,
  'timed-out': 6,
} as const;

export type FailureCode = keyof typeof EXIT_CODES;

/** An error that a script can tell from others. `details` go into its JSON. */
export class Failure extends Error {
  constructor(
    readonly code: FailureCode,
    message: string,
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

export function codeOf(error: unknown): FailureCode {
  if (error instanceof Failure) return error.code;
  if (error instanceof NotFound) return 'not-found';
  if (error instanceof KubeError && [401, 403].includes(error.status)) return 'cluster-refused';
  if (error instanceof KubeError && (error.status === 0 || error.status >= 500)) return 'cluster-unreachable';
  if (!(error instanceof Error)) return 'failed';
  return (error as NodeJS.ErrnoException).code?.startsWith?.('ERR_PARSE_ARGS') ? 'usage' : codeOf(error.cause);
}

export const exitCodeOf = (code: FailureCode): number => EXIT_CODES[code];

export interface ErrorView {
  code: FailureCode;
  message: string;
}

export const errorViewOf = (error: unknown): ErrorView => ({
  code: codeOf(error),
  message: messageOf(error),
  ...(error instanceof Failure && error.details),
});

/** It looks at the arguments themselves, because they may be what could not be parsed. */
function isJsonWanted(args: string[]): boolean {
  const flags = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  const isJsonFormat = (flag: string, at: number): boolean =>
    flag === '--format=json' || (flag === '--format' && flags[at + 1] === 'json');
  return flags.includes('--json') || flags.some(isJsonFormat);
}

/** Ends the program. If JSON was asked for, the error takes the answer's place on standard output, as one line. */
export function exitWith(error: unknown): never {
  if (isJsonWanted(process.argv.slice(2))) console.log(printable(JSON.stringify({ error: errorViewOf(error) })));
  // A command whose exit codes mean something else, such as a scan, puts its own on the error.
  process.exit((error as { exitCode?: number } | undefined)?.exitCode ?? exitCodeOf(codeOf(error)));
}
