import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { manualPages } from '../lab/manual';
import { ROOT, runProgram } from '../lab/processes';

test('the reference holds what "npm run reference" makes', async () => {
  const result = await runProgram(join(ROOT, 'node_modules/.bin/tsx'), ['scripts/reference.ts', '--check'], {
    cwd: ROOT,
  });
  expect(result).toMatchObject({ code: 0, stderr: '' });
});

test('every link in the manual leads to a file, and to a heading in it', () => {
  const read = (file) => readFileSync(file, 'utf8');
  const anchorsIn = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = manualPages().flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].map(([link, path, anchor]) => ({
      page,
      link,
      path,
      anchor,
    })),
  );
  const broken = links.filter(({ page, path, anchor }) => {
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(file) || (anchor && !anchorsIn(file).includes(anchor));
  });
  expect([links.length > 100, broken]).toEqual([true, []]);
});
