import fc from 'fast-check';
import { asBytes, scanFixed } from '../lab/fixes';
import { CHART_FILES, OVERLAYS, unmarked } from '../lab/marked-repositories';
import { cleanUp } from '../lab/processes';

afterAll(cleanUp);

const SEED = Number(process.env.FLEETMEND_MODEL_SEED ?? 1);
const SLIPS = [
  (name, at) => name.slice(0, at) + name.slice(at + 1),
  (name, at) => name.slice(0, at) + name[at] + name.slice(at),
  (name) => `${name}-old`,
];
const STYLES = [
  (text) => text,
  (text) => text.replaceAll('\n', '\r\n'),
  (text) => `\uFEFF${text}`,
  (text) => text.trimEnd(),
  (text) => text.replace(/: (<<\w+>>)/g, ": '$1'"),
  (text) => text.replace(/: (<<\w+>>)$/gm, ': "$1"   # café'),
];
const PLAIN = {
  'app/workload.yaml': OVERLAYS['base/deployment.yaml']
    .replace(/ +- name: COOKIE\n.*\n.*\n/, '')
    .replace(/^ +/gm, (spaces) => ` ${spaces}`),
  'app/secrets.yaml': OVERLAYS['base/secrets.yaml'],
  'app/rbac.yaml': OVERLAYS['base/rbac.yaml'],
};
// A chart's author would not write the namespace that a scan assumes.
const CHART = {
  ...CHART_FILES,
  'chart/templates/rbac.yaml': CHART_FILES['chart/templates/rbac.yaml'].replace(
    '<<default>>',
    '<<{{ .Release.Namespace }}>>',
  ),
};

/** Each marked name got wrong, in a way and in a style of file that the seed chooses. */
function slipsIn(files) {
  const marks = Object.entries(files).flatMap(([file, text]) =>
    [...text.matchAll(/<<.*?>>/g)].map((_, nth) => ({ file, nth })),
  );
  const choice = fc.tuple(fc.constantFrom(...SLIPS), fc.constantFrom(...STYLES), fc.nat());
  return fc.sample(fc.noBias(choice), { seed: SEED, numRuns: marks.length }).map(([slip, style, number], at) => {
    const { file, nth } = marks[at];
    const text = style(files[file]);
    const { 0: whole, 1: name, index } = [...text.matchAll(/<<(.*?)>>/g)][nth];
    const wrong = name.includes('{{') ? 'staging' : slip(name, number % name.length);
    const broken = text.slice(0, index) + wrong + text.slice(index + whole.length);
    return {
      what: `${name} as ${wrong} in ${file}`,
      right: unmarked({ ...files, [file]: text }),
      broken: unmarked({ ...files, [file]: broken }),
    };
  });
}

test.each([
  ['plain files', PLAIN],
  ['overlays', OVERLAYS],
  ['a chart', CHART],
])(
  'in %s, 90%% of the slips that have an edit are undone byte for byte, and no edit is wrong',
  async (name, files) => {
    const [slips, restored, refused] = [slipsIn(files), [], []];
    for (const { what, right, broken } of slips) {
      const { fix, files: after, exitCode } = await scanFixed(broken);
      expect([what, after]).toEqual([what, asBytes(fix.written ? right : broken)]);
      expect(JSON.stringify(fix)).not.toContain('hunter2');
      if (fix.written) expect(exitCode).toBe(0);
      if (fix.edits.length > 0) (fix.written ? restored : refused).push(`${what}: ${fix.edits[0].message}`);
    }
    if (process.env.FLEETMEND_MODEL_SEED)
      console.log(name, slips.length, 'slips,', restored.length, 'restored, refused:', refused);
    expect(restored.length).toBeGreaterThan(slips.length / 3);
    expect(refused.slice(Math.floor((restored.length + refused.length) / 10))).toEqual([]);
  },
  240_000,
);
