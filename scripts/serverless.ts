import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { transformSync } from 'esbuild';
import { bundle } from './bundle';

const ENTRIES = 'infra/lambda/entries';

/** CloudFormation would find this out only halfway through a deployment. */
function checkParameters(): void {
  const [hasSubnets, hasGroups] = ['subnetIds', 'securityGroupIds'].map((name) =>
    process.argv.some((arg) => new RegExp(`^(?:--param=)?${name}=.`).test(arg)),
  );
  if (hasSubnets === hasGroups) return;
  console.error('A VPC needs both --param subnetIds=... and --param securityGroupIds=...');
  process.exit(2);
}

/** Node loads CommonJS sooner than ES modules, but esbuild can split only those into chunks. */
function toCommonJs(folder: string): void {
  for (const name of readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
    if (!name.endsWith('.cjs')) continue;
    const path = join(folder, name);
    const { code } = transformSync(readFileSync(path), {
      format: 'cjs',
      platform: 'node',
      minify: true,
      banner: '"use strict";',
      supported: { 'dynamic-import': false },
    });
    writeFileSync(path, code);
  }
}

export async function bundleFunctions(): Promise<void> {
  checkParameters();
  for (const file of readdirSync(ENTRIES)) {
    const folder = `build/${basename(file, '.ts')}`;
    await bundle({ index: `${ENTRIES}/${file}` }, folder, {
      target: 'node24',
      // Parsing is the largest part of a cold start.
      minify: true,
      outExtension: { '.js': '.cjs' },
      banner: {},
    });
    toCommonJs(folder);
  }
}

/** Runs osls with this script's own arguments, and exits if it fails. With `capture`, returns what it printed. */
export function osls(args: string[], capture = false): string {
  const { status, stdout } = spawnSync(
    process.execPath,
    ['node_modules/osls/bin/serverless.js', ...args, ...process.argv.slice(2)],
    {
      stdio: ['inherit', capture ? 'pipe' : 'inherit', 'inherit'],
      encoding: 'utf8',
    },
  );
  if (status !== 0) {
    if (capture) console.error(stdout);
    process.exit(status ?? 1);
  }
  return stdout;
}
