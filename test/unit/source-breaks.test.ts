import fc from 'fast-check';
import { CHART_FILES, OVERLAYS, unmarked } from '../lab/marked-repositories';
import { cleanUp } from '../lab/processes';
import { repositoryOf, scanRepository } from '../lab/repository';

afterAll(cleanUp);

const SEED = Number(process.env.FLEETMEND_MODEL_SEED ?? 1);
const SLIPS = [
  (name, at) => name.slice(0, at) + name.slice(at + 1),
  (name, at) => name.slice(0, at) + name[at] + name.slice(at),
  (name) => `${name}-old`,
  (_, at) => ['billing', 'legacy', 'frontend'][at % 3],
];
const lineAt = (text, offset) => text.slice(0, offset).split('\n').length;

/** Each marked name got wrong, in a way that the seed chooses. */
function slipsIn(files) {
  const marks = Object.entries(files).flatMap(([file, text]) =>
    [...text.matchAll(/<<(.*?)>>/g)].map((mark) => ({ file, text, mark })),
  );
  const choices = fc.sample(fc.noBias(fc.tuple(fc.constantFrom(...SLIPS), fc.nat())), {
    seed: SEED,
    numRuns: marks.length,
  });
  return marks.map(({ file, text, mark: { 0: whole, 1: name, index } }, at) => {
    const [slip, number] = choices[at];
    const wrong = slip(name, number % name.length);
    const broken = text.slice(0, index) + wrong + text.slice(index + whole.length);
    return {
      what: `${name} as ${wrong}`,
      files: unmarked({ ...files, [file]: broken }),
      at: `${file}:${lineAt(text, index)}`,
    };
  });
}

function deletionsIn(files) {
  return Object.entries(files).flatMap(([file, text]) =>
    [...text.matchAll(/^# needed by (\S+): (.*)\n[\s\S]*?^---\n/gm)].map(([document, user, words]) => {
      const left = unmarked({ ...files, [file]: text.replace(document, '') });
      const line = left[user].split('\n').findIndex((each) => !each.startsWith('#') && each.includes(words)) + 1;
      return { what: `deleted, for ${words}`, files: left, at: `${user}:${line}` };
    }),
  );
}

test.each([
  ['overlays', OVERLAYS],
  ['a chart', CHART_FILES],
])('95%% of single breaks in %s are found at their file and line', async (_, files) => {
  expect(await scanRepository(repositoryOf(unmarked(files)))).toMatchObject({
    problems: [],
    refusals: [],
    notices: [],
  });
  const breaks = [...slipsIn(files), ...deletionsIn(files)];
  const missed = [];
  for (const { what, files: broken, at } of breaks) {
    const { problems } = await scanRepository(repositoryOf(broken));
    const places = problems
      .filter(({ severity }) => severity !== 'note')
      .map(({ location }) => `${location.file}:${location.line}`);
    if (!places.includes(at)) missed.push({ what, at, places });
    expect(JSON.stringify(problems)).not.toContain('hunter2');
  }
  expect(breaks.length).toBeGreaterThan(15);
  expect(missed.length > breaks.length * 0.05 ? missed : []).toEqual([]);
});
