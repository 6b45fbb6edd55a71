import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './processes';

/** The paths of the README, the changelog and every page under docs/. */
export const manualPages = () =>
  ['README.md', 'CHANGELOG.md', ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((page) => `docs/${page}`)]
    .filter((page) => page.endsWith('.md'))
    .map((page) => join(ROOT, page));
