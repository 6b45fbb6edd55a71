import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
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

export async function bundleFunctions(): Promise<void> {
  checkParameters();
  for (const file of readdirSync(ENTRIES)) {
    const options = { target: 'node24', outExtension: { '.js': '.mjs' } };
    await bundle({ index: `${ENTRIES}/${file}` }, `build/${basename(file, '.ts')}`, options);
  }
}

/** Runs osls with this script's own arguments, and exits if it fails. With `capture`, returns what it printed. */
export function osls(args: string[], capture = false): string {
  const command = ['node_modules/osls/bin/serverless.js', ...args, ...process.argv.slice(2)];
  const { status, stdout } = spawnSync(process.execPath, command, {
    stdio: ['inherit', capture ? 'pipe' : 'inherit', 'inherit'],
    encoding: 'utf8',
  });
  if (status !== 0) {
    if (capture) console.error(stdout);
    process.exit(status ?? 1);
  }
  return stdout;
}
