import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { mustRun, ROOT } from '../lab/processes';

test('docs/reference.md is what "npm run reference" makes', async () => {
  const made = await mustRun(join(ROOT, 'node_modules/.bin/tsx'), ['scripts/reference.ts'], { cwd: ROOT });
  expect(readFileSync(join(ROOT, 'docs/reference.md'), 'utf8')).toBe(made);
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
  const pages = [join(ROOT, 'README.md'), ...readdirSync(join(ROOT, 'docs')).map((page) => join(ROOT, 'docs', page))];
  const links = pages
    .filter((page) => page.endsWith('.md'))
    .flatMap((page) =>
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
