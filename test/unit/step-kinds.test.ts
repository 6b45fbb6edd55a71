import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { KINDS } from '../../shared/engine/steps/plan';
import { ROOT } from '../lab/processes';

const FOLDERS = ['agent', 'cli', 'console', 'forwarder', 'functions', 'infra', 'scripts', 'shared'];
const KINDS_FOLDER = 'shared/engine/steps/kinds/';

const OP = `'(?:${Object.keys(KINDS).join('|')})'`;
const COMPARISONS = [
  String.raw`\bop\s*[!=]==?\s*${OP}`,
  String.raw`${OP}\s*[!=]==?\s*[\w.?]*\bop\b`,
  String.raw`switch \([\w.?]*\bop\) \{[^]*?case ${OP}`,
  String.raw`${OP}[^\]]*\]\.includes\([\w.?]*\bop\)`,
  String.raw`(?:\[|includes\(|has\()\w*[sS]tep\??\.op[\])]`,
];
const comparisonIn = (text) => new RegExp(COMPARISONS.join('|')).exec(text)?.[0];

test("no source file outside the kinds compares a step's op", () => {
  const found = FOLDERS.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((file) => `${folder}/${file}`),
  )
    .filter((file) => /\.tsx?$/.test(file) && !file.startsWith(KINDS_FOLDER))
    .map((file) => [file, comparisonIn(readFileSync(join(ROOT, file), 'utf8'))])
    .filter(([, comparison]) => comparison);
  // This is where a step's kind is looked up.
  expect(found).toEqual([['shared/engine/steps/plan.ts', '[step.op]']]);
});

test.each([
  ["step.op === 'create'", true],
  ["first?.op !== 'retypeSecret'", true],
  ["({ op }) => 'linkToken' === op", true],
  ["switch (each.op) {\n  case 'attachPullSecret':", true],
  ["['create', 'other'].includes(op)", true],
  ['WORDS[step.op]', true],
  ["question.op === 'start'", false],
  ["makePlan([{ op: 'create', object }])", false],
])('the search takes %j for a comparison: %s', (text, isOne) => {
  expect(comparisonIn(text) !== undefined).toBe(isOne);
});

test('each kind is registered under the op that its schema takes', () => {
  expect(Object.values(KINDS).map(({ schema }) => schema.shape.op.value)).toEqual(Object.keys(KINDS));
});
