import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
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

// Fills in the parts of docs/reference/ that are marked "made from the code". With --check, it only compares them.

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
  const description = parent.description().replace(/^./, (first) => first.toUpperCase());
  const flags = parent.options.flatMap(({ long, hidden }) => (long && !hidden ? code(long) : []));
  return [[code([...path, ...operands].join(' ')), description, flags.join(' ')]];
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

const PARTS: Record<string, string> = {
  commands: table(['Command', 'What it does', 'Flags'], commandsUnder(await program())),
  routes: table(['Route', 'Scope', 'What it does'], routes),
  repairs: table(['Repair', 'Facts that it takes', 'Chart values that let it write'], repairs),
  'reason-codes': table(['Code', 'Repair', 'Meaning'], codes),
  kinds: [
    table(['Kind', 'Group', 'What it names', 'The Secrets that it makes'], [...TABLE.values()].map(cellsOf)),
    table(
      ["A pod's fields"],
      POD_FIELDS.map((field) => [describeReference(field)]),
    ),
  ].join('\n\n'),
  metrics: table(['Metric', 'From', 'Type', 'Labels', 'Meaning'], metrics),
  wordings: wordings.join('\n\n'),
};

const FOLDER = 'docs/reference';
const MARKED_PART = /(<!-- made from the code: ([\w-]+) -->\n)[\s\S]*?(<!-- end -->)/g;
const unused = new Set(Object.keys(PARTS));

for (const page of readdirSync(FOLDER).map((name) => join(FOLDER, name))) {
  const before = readFileSync(page, 'utf8');
  const after = before.replace(MARKED_PART, (_, start: string, name: string, end: string) => {
    if (!unused.delete(name)) throw new Error(`${page} asks for the part "${name}", which is unknown or already used.`);
    return `${start}\n${PARTS[name]}\n\n${end}`;
  });
  if (after === before) continue;
  if (process.argv.includes('--check')) throw new Error(`${page} is out of date. Run "npm run reference".`);
  writeFileSync(page, after);
}
if (unused.size > 0) throw new Error(`No page shows these parts: ${[...unused].join(', ')}.`);
