import type { Command } from 'commander';
import { AGENT_METRICS } from '../agent/metrics';
import { program } from '../cli/program';
import { FORWARDER_METRICS } from '../forwarder/metrics';
import { ROUTES } from '../functions/routes/index';
import { BACKEND_METRICS } from '../functions/routes/metrics';
import { COMMON_CODES, REPAIRS } from '../shared/engine/repairs/registry';
import { REMOVAL_CODES } from '../shared/engine/scan/changes/change';
import { SCAN_CODES } from '../shared/engine/scan/scan';
import { recognise } from '../shared/findings/recognise';
import { RECOGNISERS } from '../shared/findings/recognisers';
import type { ProductField, ReferenceField, Row } from '../shared/graph/row';
import { POD_FIELDS } from '../shared/graph/rows/pod';
import { TABLE } from '../shared/graph/table';
import type { Families } from '../shared/util/metrics';
import { distinct } from '../shared/util/text';

// Prints docs/reference.md.

const code = (text: string): string => `\`${text}\``;
const table = (heads: string[], rows: string[][]): string =>
  [heads, heads.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

const repairs = REPAIRS.map(({ name, facts, needs }) => [
  code(name),
  facts.map(code).join(', '),
  needs.map(({ chartValue }) => code(chartValue)).join(', ') || 'It only diagnoses',
]);

const codes = [
  ...REPAIRS.map(({ name, codes }) => [code(name), codes] as const),
  ['Any', COMMON_CODES] as const,
  ['Only `scan`', { ...SCAN_CODES, ...REMOVAL_CODES }] as const,
].flatMap(([repair, meanings]) => Object.entries(meanings).map(([each, meaning]) => [code(each), repair, meaning]));

const examples = RECOGNISERS.flatMap(({ example }) => recognise(example).map(({ fact }) => ({ fact, example })));
const wordings = distinct(REPAIRS.flatMap(({ facts }) => facts)).flatMap((kind) => {
  const its = examples.filter(({ fact }) => fact.kind === kind).map(({ example }) => example);
  return its.length > 0 ? `### ${kind}\n\n\`\`\`text\n${distinct(its).join('\n')}\n\`\`\`` : [];
});

const pathsOf = ({ field }: ReferenceField | ProductField): string =>
  [field]
    .flat()
    .map((path) => code(path.replaceAll('|', '\\|')))
    .join(' or ');

function describeReference(reference: ReferenceField): string {
  const { to = 'Secret', optional, doubt, readers } = reference;
  const notes = [
    to,
    optional === true && 'optional',
    doubt && 'at most a warning',
    readers && "in its readers' namespace",
  ];
  return `${pathsOf(reference)} (${notes.filter(Boolean).join(', ')})`;
}

const cellsOf = ({ kind, group, pods, references = [], produces = [] }: Row): string[] => [
  kind,
  group && code(group),
  distinct([
    ...(pods ? [`A pod's fields under ${code(pods)}`] : []),
    ...references.filter(({ use }) => use !== 'self').map(describeReference),
  ]).join('<br>'),
  distinct(produces.map(pathsOf)).join('<br>'),
];

function commandsUnder(parent: Command, path: string[] = []): string[][] {
  const visible = parent
    .createHelp()
    .visibleCommands(parent)
    .filter((each) => each.name() !== 'help');
  if (visible.length > 0) return visible.flatMap((each) => commandsUnder(each, [...path, each.name()]));
  const operands = parent.registeredArguments.map((each) =>
    each.required ? each.name().toUpperCase() : `[${each.name().toUpperCase()}]`,
  );
  return [[code([...path, ...operands].join(' ')), parent.description().replace(/^./, (first) => first.toUpperCase())]];
}

const routes = ROUTES.map(({ method, path, scope, forTeams, summary }) => [
  code(`${method} ${path}`),
  scope ? `${code(scope)}${forTeams ? ', or in a team' : ''}` : 'None',
  summary,
]);

const served: Record<string, Families> = {
  'Back end': BACKEND_METRICS,
  Agent: AGENT_METRICS,
  Forwarder: FORWARDER_METRICS,
};
const metrics = Object.entries(served).flatMap(([program, families]) =>
  Object.entries(families).map(([name, { type, labels = [], help }]) => [
    code(`fleetmend_${name}`),
    program,
    type,
    labels.map(code).join(', '),
    help,
  ]),
);

console.log(`# Reference

\`npm run reference\` makes this page from the code.

## Commands

\`fleetmend COMMAND --help\` gives the flags and variables.

${table(['Command', 'What it does'], commandsUnder(await program()))}

## Routes

${table(['Route', 'Scope', 'What it does'], routes)}

## Repairs

Policy and an agent's limits use these names.

${table(['Repair', 'Facts that it takes', 'Chart values that let it write'], repairs)}

## Reason codes

The \`code\` of an incident, or of a [scan's](scan.md) problem, says what is wrong, for programs.

${table(['Code', 'Repair', 'Meaning'], codes)}

## Kinds

These are the fields that fleetmend follows. In a path, \`[]\` is each item of a list, \`a|b\` is either field, \`*\` is any text, and
\`**\` is any number of levels. You can [add your own kinds](scan.md#your-own-kinds).

${table(['Kind', 'Group', 'What it names', 'The Secrets that it makes'], [...TABLE.values()].map(cellsOf))}

${table(
  ["A pod's fields"],
  POD_FIELDS.map((field) => [describeReference(field)]),
)}

## Metrics

[On call](on-call.md#metrics) says how to scrape them.

${table(['Metric', 'From', 'Type', 'Labels', 'Meaning'], metrics)}

## Wordings

Each line is an example of one family of messages, under the fact that it gives. A family also takes near variants, in any
quoting, escaping or wrapping. You can [add your own](diagnoses.md#your-own-wordings).

${wordings.join('\n\n')}`);
