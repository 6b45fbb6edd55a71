import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { LAYERS, layerRules } from '../../scripts/layers';
import { cleanUp, ROOT, runProgram, scratchFolder } from '../lab/processes';

const INWARD = LAYERS.filter(
  (folder) => !['shared/findings', 'shared/adapters', 'forwarder', 'agent'].includes(folder),
);
const pairs = INWARD.flatMap((inner, at) => INWARD.slice(at + 1).map((outer) => [inner, outer]));

afterAll(cleanUp);

test("the linter's rules are those that the list of layers gives", () => {
  expect(JSON.parse(readFileSync(join(ROOT, 'biome.layers.json'), 'utf8'))).toEqual(layerRules());
});

test('the linter refuses every import that points outward, and none that points inward', async () => {
  const folder = scratchFolder();
  for (const file of ['biome.json', 'biome.layers.json', '.gitignore'])
    copyFileSync(join(ROOT, file), join(folder, file));
  const importing = ([from, to]) => {
    const file = `${from}/imports-${to.replaceAll('/', '-')}.ts`;
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), `import { thing } from '${relative(from, to)}/thing';\n\nthing();\n`);
    return file;
  };
  const others = [
    ['shared/engine', 'shared/adapters'],
    ['shared/domain/store', 'shared/adapters'],
    ['shared/findings', 'shared/engine'],
    ['forwarder', 'shared/engine'],
    ['agent', 'shared/domain/policy'],
  ];
  const wrong = [...pairs, ...others].map(importing);
  for (const pair of pairs) importing(pair.toReversed());
  const { stdout } = await runProgram(
    join(ROOT, 'node_modules/.bin/biome'),
    ['lint', '--reporter=github', '--max-diagnostics=none', '.'],
    { cwd: folder },
  );
  const refused = [...stdout.matchAll(/noRestrictedImports,file=([^,]+)/g)].map(([, file]) =>
    file.replace(`${folder}/`, ''),
  );
  expect(refused.sort()).toEqual(wrong.sort());
});
