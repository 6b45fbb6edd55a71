import { posix } from 'node:path';
import type { Symptom } from '../../../findings/namespaces';
import { troubleOf } from '../../../findings/pods';
import type { Fact, FactOf } from '../../../findings/schema';
import type { ValueFlaw } from '../../../findings/value-flaws';
import { secretFoldersOf } from '../../../graph/secret-uses';
import { distinct } from '../../../util/text';
import { expiriesOf } from '../../clues/expiry';
import { isOwnKey, mayHold, type Reading, type ReadSecret } from '../../clues/readings';
import { type Complaint, suspectReadings } from '../../clues/rotations';
import { squeezed } from '../../clues/slips';
import { flawedValue } from '../../clues/value-flaws';
import { OF_KEY_PAIRS, shapesOf } from '../../clues/value-shapes';
import type { Live } from '../../kube';

// Many working pods read a value that looks odd. So a flaw counts only if it would give the symptom that the pod shows.

const ENDS: ValueFlaw[] = ['newline', 'crlf', 'space', 'quoted'];
const UNREADABLE: ValueFlaw[] = ['template', 'placeholder', 'empty', 'base64-twice', 'not-text'];
const NO_PEM: ValueFlaw[] = [...UNREADABLE, 'not-pem'];

interface Value extends Reading {
  secret: Live<'Secret'>;
  shapes: ValueFlaw[];
}

/** The flaws that would explain a symptom, if this value had them. */
type Fit = (value: Value) => ValueFlaw[];

const isNamed = ({ key, variable }: Value, pattern: RegExp): boolean => pattern.test(`${key} ${variable ?? ''}`);

/** A file may end in a newline, because most programs take it off. */
const ofCredential: Fit = ({ how }) => [...UNREADABLE, ...(how === 'variable' ? ENDS : [])];
const ofCertificate: Fit = (value) => [...OF_KEY_PAIRS, ...(mayHold('certificate', value) ? NO_PEM : [])];

/** Here the client itself says that it was handed a line break, so it counts in a file too. */
const FITS_OF_PROBLEM: Record<NonNullable<FactOf<'secret-value-malformed'>['problem']>, Fit> = {
  header: (value) => (mayHold('token', value) ? ['newline', 'crlf', 'not-text'] : []),
  url: (value) =>
    !isOwnKey(value) && isNamed(value, /ur[li]|host|endpoint|addr|dsn|token|user|pass|key/i)
      ? [...ENDS, 'template']
      : [],
  base64: (value) => (isNamed(value, /b(?:ase)?_?64|encoded|key|cert/i) ? ['template', 'not-text', 'not-base64'] : []),
  pem: (value) => (mayHold('certificate', value) || value.shapes.includes('not-pem') ? NO_PEM : []),
  json: (value) => (isNamed(value, /json|cred|config|account/i) ? UNREADABLE : []),
  empty: () => ['empty', 'template'],
};

/** Any program may print these words about someone else's credential, so it takes more to blame a value. */
function fitOfPlainRefusal({ pod }: Complaint, values: Value[]): Fit {
  if (new Set(values.map(({ secret, key }) => `${secret.metadata.name}/${key}`)).size === 1)
    return troubleOf(pod) ? ofCredential : (value) => ofCredential(value).filter((each) => !ENDS.includes(each));
  // Among several values, one that only looks odd may well be for something else.
  return troubleOf(pod) ? () => ['template', 'placeholder', 'not-text'] : () => ['template'];
}

function fitOf(symptom: Symptom, complaint: Complaint, values: Value[]): Fit {
  if (symptom.kind === 'password-refused')
    return (value) =>
      values.length === 1 || isNamed(value, /db|sql|pg|postgres|redis|mongo|database|amqp|rabbit|kafka|^pass/i)
        ? ofCredential(value)
        : [];
  if (symptom.kind === 'key-pair-mismatch') return () => OF_KEY_PAIRS;
  if (symptom.kind === 'secret-value-malformed') {
    const { problem, variable } = symptom;
    if (variable) return (value) => (value.variable === variable ? ofCredential(value) : []);
    return problem ? FITS_OF_PROBLEM[problem] : ({ how }) => (how === 'variable' ? ['not-text'] : []);
  }
  if (symptom.sign === 'certificate') return ofCertificate;
  // With no sign at all, only what breaks any program counts.
  if (symptom.sign) return fitOfPlainRefusal(complaint, values);
  return (value) => (mayHold('token', value) ? [...OF_KEY_PAIRS, 'template'] : OF_KEY_PAIRS);
}

function valuesOf(complaint: Complaint, read: ReadSecret[]): Value[] {
  return read.flatMap(({ secret, readings }) =>
    secret
      ? suspectReadings(complaint, readings).map((each) => ({ ...each, secret, shapes: shapesOf(secret, each.key) }))
      : [],
  );
}

/** The values that the pod reads, and whose shape would give its symptom. */
export function fittingFlaws(symptom: Symptom, complaint: Complaint, read: ReadSecret[]): Fact[] {
  const values = valuesOf(complaint, read);
  const fit = fitOf(symptom, complaint, values);
  const flawed = distinct(
    values.flatMap((value) => {
      const flaw = value.shapes.find((each) => fit(value).includes(each));
      return flaw ? flawedValue(value.secret, value.key, flaw) : [];
    }),
  );
  return flawed.length > 1 ? flawed.map((fact) => ({ ...fact, isOneOfSeveral: true })) : flawed;
}

/** The tokens or certificates that the pod reads, and that have run out. */
export function expiredValues(complaint: Complaint, read: ReadSecret[], now: number): Fact[] {
  return valuesOf(complaint, read).flatMap(({ secret, key }): Fact | [] => {
    const { namespace, name } = secret.metadata;
    const isOver = expiriesOf(secret).some(
      (each) => each.key === key && each.what === complaint.purpose && each.until <= now,
    );
    return isOver ? { kind: 'credential-expiring', namespace, name, key } : [];
  });
}

function missingSecretOrKey(read: ReadSecret[], namespace: string | undefined, name: string, key: string): Fact[] {
  const secret = read.find((each) => each.name === name)?.secret;
  if (!secret) return [{ kind: 'secret-missing', namespace, name }];
  return secret.data?.[key] === undefined ? [{ kind: 'secret-key-missing', namespace, name, key }] : [];
}

/** A variable that the program misses, and that a Secret should have given it. The kubelet says nothing of these. */
export function unsetVariable(variable: string, { pod }: Complaint, read: ReadSecret[]): Fact[] {
  const { namespace } = pod.metadata;
  const readings = read.flatMap(({ name, readings }) => readings.map((each) => ({ ...each, name })));
  const named = readings.filter((each) => each.variable === variable);
  if (named.length > 0) return named.flatMap(({ name, key }) => missingSecretOrKey(read, namespace, name, key));
  // With envFrom, a key that is spelt a little differently becomes another variable.
  return readings
    .filter((each) => each.variable === each.key && squeezed(each.key) === squeezed(variable))
    .map(({ name }) => ({ kind: 'secret-key-missing', namespace, name, key: variable }));
}

/** A file that the program misses, and that would be there if a mounted Secret had a key of that name. */
export function absentFile(file: string, { pod, origin }: Complaint, read: ReadSecret[]): Fact[] {
  const { namespace } = pod.metadata;
  const key = posix.basename(file);
  return secretFoldersOf(pod.spec)
    .filter(({ folder, container }) => folder === posix.dirname(file) && container === (origin.container ?? container))
    .flatMap(({ secret }) => missingSecretOrKey(read, namespace, secret, key));
}
