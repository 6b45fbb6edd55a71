import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { BIN } from '../lab/fleetmend';
import { application } from '../lab/manifests';
import { runProgram, scratchFolder } from '../lab/processes';
import { denial } from '../lab/stage';
import { median, report } from './figures';

const MIB = 2 ** 20;
/** Just under the limit for one file. */
const LARGEST = 63.9 * MIB;
const USAGE_AT_EXIT =
  "data:text/javascript,process.on('exit',()=>console.error(JSON.stringify(process.resourceUsage())))";

/** Runs a command on a file. Its output must show that it did the work, or a quick failure would look fast. */
async function measure(command, text, expected) {
  const file = join(scratchFolder(), 'input');
  writeFileSync(file, text);
  const { stdout, stderr } = await runProgram(process.execPath, ['--import', USAGE_AT_EXIT, BIN, ...command, file]);
  const ending = stdout.slice(-2000) + stderr.slice(-2000);
  if (!expected.test(ending)) throw new Error(`Expected ${expected}, but it ended with: ${ending}`);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr.trim().split('\n').at(-1));
  return { mib: maxRSS / 1024, ms: (userCPUTime + systemCPUTime) / 1000 };
}

async function timeOf(...what) {
  const times = [];
  for (let round = 0; round < 3; round++) times.push((await measure(...what)).ms);
  return median(times);
}

/** As many pieces as fit in `bytes`. */
function filled(bytes, pieceAt, separator = '') {
  const pieces = [];
  for (let size = 0; ; ) {
    const piece = pieceAt(pieces.length);
    size += piece.length + separator.length;
    if (size > bytes) return pieces.join(separator);
    pieces.push(piece);
  }
}

async function blankLines() {
  const timeWith = (lines) => timeOf(['scan'], `kind: Pod\n${'\n'.repeat(lines)}a: [\n`, /not valid YAML/);
  const [value, baseline] = [await timeWith(1_000_000), await timeWith(100_000)];
  report('A syntax error after a million blank lines, against 100,000', { value, baseline, unit: 'ms', atMost: 10 });
}

async function memory() {
  // One application in ten lacks a Secret.
  const [whole, broken] = [0, 1].map((from) => application('team-NS', 'appNO').slice(from));
  const applications = (bytes, write, separator) => {
    const texts = [whole, broken].map(write);
    const textAt = (at) =>
      texts[at % 10 === 0 ? 1 : 0].replaceAll('-NS', `-${at % 500}`).replaceAll('appNO', `app${at}`);
    return filled(bytes, textAt, separator);
  };
  const yaml = (value) => stringify(value, { aliasDuplicateObjects: false });
  const yamlList = (bytes) => `apiVersion: v1\nitems:\n${applications(bytes, yaml)}kind: List\n`;
  const jsonList = (bytes, spaces) =>
    `{"apiVersion":"v1","items":[${applications(bytes, (items) => JSON.stringify(items, null, spaces).slice(1, -1), ',')}],"kind":"List"}`;
  const documents = (bodyAt, bytes = LARGEST) => filled(bytes, (at) => `---\napiVersion: v1\n${bodyAt(at)}\n`);
  const configMaps = (data) => documents((at) => `kind: ConfigMap\nmetadata: {name: c${at}}\ndata: ${data}`);
  const volumes = (at, length) => Array.from({ length }, (_, each) => `{secret: {secretName: s${at}-${each}}}`);
  const brokenPods = (secrets, bytes) =>
    documents(
      (at) => `kind: Pod\nmetadata: {name: p${at}}\nspec: {containers: [], volumes: [${volumes(at, secrets)}]}`,
      bytes,
    );
  const [READ, READ_OR_REFUSED] = [/Checked \d{5,} objects: \d+ errors/, /Checked \d+ objects|the limit/];
  const inputs = [
    ['a List of 46 MB in YAML', () => yamlList(46e6), READ],
    ['a List of 46 MB in JSON', () => jsonList(46e6), READ],
    [
      'a List of 46 MB in YAML, with CRLF and other alphabets',
      () => `# 名前\n${yamlList(44e6)}`.replaceAll('\n', '\r\n'),
      READ,
    ],
    ['a List of 64 MiB in indented JSON', () => jsonList(LARGEST, 4), READ],
    ['64 MiB of the smallest objects', () => documents((at) => `kind: A${at}`), READ_OR_REFUSED],
    ['64 MiB of empty mappings', () => configMaps(`[${'{},'.repeat(100_000)}]`), READ_OR_REFUSED],
    ['64 MiB of short lines', () => configMaps(`\n a: |\n${'  a\n'.repeat(1_000_000)}`), READ_OR_REFUSED],
    ['64 MiB in one list of numbers', () => `a: [${'1,'.repeat(LARGEST / 2)}]`, READ_OR_REFUSED],
    ['64 MiB in which every reference is broken', () => brokenPods(20), READ_OR_REFUSED],
    ['120,000 pods that each lack a Secret', () => brokenPods(1, 14.5e6), READ],
    ['240,000 broken references', () => brokenPods(20, 8.7e6), READ],
  ];
  for (const [what, text, expected] of inputs) {
    const { mib, ms } = await measure(['scan'], text(), expected);
    const figure = { value: mib, baseline: 600, unit: 'MiB', atMost: 1 };
    report(`Peak memory for ${what}, which took ${(ms / 1000).toFixed(1)} s`, figure);
  }
}

async function mixedLog() {
  const denied = (at) =>
    `E0102 10:00:00.${at} ${denial(`ops/robot-${at % 50}`, 'list', 'pods', { namespace: 'shop' })}\n`;
  const timeWith = (other, expected) =>
    timeOf(
      ['explain'],
      filled(2 * MIB, (at) => denied(at) + other(at)),
      expected,
    );
  report('Explaining 2 MiB of denials between unknown errors, against denials between ordinary lines', {
    value: await timeWith((at) => `error: the queue ${at} refused the connection\n`, /Not understood: \d{4,} lines/),
    baseline: await timeWith((at) => `hello: the queue ${at} granted the connection\n`, /kind: RoleBinding/),
    unit: 'ms',
    atMost: 1.5,
  });
}

export async function largeInputs() {
  await blankLines();
  await mixedLog();
  await memory();
}
