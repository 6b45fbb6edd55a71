import { isAbsolute, relative, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import manifest from '../../package.json' with { type: 'json' };
import { STANDARD_INPUT } from '../../shared/adapters/files/manifests/files';
import { describeRef, type Ref } from '../../shared/engine/kube';
import { REPAIRS } from '../../shared/engine/repairs/registry';
import { REMOVAL_CODES } from '../../shared/engine/scan/changes/change';
import type { Location } from '../../shared/engine/scan/outline';
import { SCAN_CODES } from '../../shared/engine/scan/scan';
import { digest, distinct } from '../../shared/util/text';
import { identityOf } from './baseline';
import type { Report } from './report';

const MEANINGS: Partial<Record<string, string>> = Object.assign(
  {},
  ...REPAIRS.map(({ codes }) => codes),
  SCAN_CODES,
  REMOVAL_CODES,
);

/** Relative where it can be, which is how a forge finds the file in its repository. */
function uriOf(file: string): string {
  const path = file === STANDARD_INPUT ? 'stdin' : relative('', file);
  return path.startsWith('..') || isAbsolute(path)
    ? pathToFileURL(file).href
    : path.split(sep).map(encodeURIComponent).join('/');
}

const locationOf = (ref: Ref<string>, location?: Location): object => ({
  physicalLocation: location && {
    artifactLocation: { uri: uriOf(location.file) },
    region: { startLine: location.line },
  },
  logicalLocations: [{ fullyQualifiedName: describeRef(ref), kind: 'resource' }],
});

export function sarifOf({ problems, unread, complete }: Report): object {
  const codes = distinct(problems.map(({ code }) => code));
  const rules = codes.map((id) => ({ id, shortDescription: { text: MEANINGS[id] ?? id } }));
  const results = problems.map((problem) => ({
    ruleId: problem.code,
    ruleIndex: codes.indexOf(problem.code),
    level: problem.severity,
    // Brackets would make links of names from a cluster.
    message: { text: `${problem.summary} ${problem.advice}`.replace(/[[\]\\]/g, '\\$&') },
    locations: [locationOf(problem.target, problem.location)],
    relatedLocations: problem.seenIn.slice(1).map((each, id) => ({ id, ...locationOf(each, each.location) })),
    partialFingerprints: { 'fleetmend/v1': digest(identityOf(problem), 20) },
    properties: problem.clusters && { clusters: problem.clusters },
  }));
  const toolExecutionNotifications = unread.map((text) => ({ level: 'warning', message: { text } }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'fleetmend', version: manifest.version, rules } },
        invocations: [{ executionSuccessful: complete, toolExecutionNotifications }],
        results,
      },
    ],
  };
}
