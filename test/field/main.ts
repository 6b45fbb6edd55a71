import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Command } from 'commander';
import { startControlPlane } from '../lab/control-plane';
import { NODE_PLANE, startRealNode } from '../lab/real-node';
import { casesNamed } from './cases';
import { installFleetmend } from './install';
import { summaryOf, summaryOfWhy } from './report';
import { runCases, stageCases } from './run';
import { prepareLab } from './stage/lab';
import { askWhyOfCases } from './why';
import { auditOfWrites } from './writes';

async function field(names, { agent, stageOnly, why, except, report }) {
  const left = except ? casesNamed(except.split(',')) : [];
  const cases = casesNamed(names).filter((each) => !left.includes(each));
  const startedAt = Date.now();
  const seconds = () => Math.round((Date.now() - startedAt) / 1000);

  const audit = auditOfWrites();
  const plane = await startControlPlane({ ...NODE_PLANE, flags: [...NODE_PLANE.flags, ...audit.flags] });
  const lab = await prepareLab(plane, await startRealNode(plane));
  const fleetmend = stageOnly || why ? undefined : await installFleetmend(lab, { throughAgent: agent });
  console.error(`The node was ready after ${seconds()} s. Staging ${cases.length} cases.`);
  const outcome = fleetmend
    ? await runCases(lab, fleetmend, cases, audit.writesIn)
    : { results: await (why ? askWhyOfCases : stageCases)(lab, cases) };

  mkdirSync(dirname(report), { recursive: true });
  writeFileSync(report, JSON.stringify({ ...outcome, backEndLog: fleetmend?.process.output.slice(-20_000) }, null, 2));
  const { lines, hasPassed } = why ? summaryOfWhy(outcome) : summaryOf(outcome);
  console.log([...lines, `It took ${seconds()} s. The texts are in ${report}.`].join('\n'));
  return hasPassed;
}

// Exiting ends the PID namespace, and with it every pod and server.
await new Command('npm run field --')
  .description('Stages faults as real pods, and scores what fleetmend does about them.')
  .argument('[names...]', 'cases, or files in test/field/cases (default: all)')
  .option('--except <names>', 'cases or files to leave out, separated by commas')
  .option('--agent', 'reach the cluster through an agent')
  .option('--stage-only', 'run no fleetmend, and check that each fault is real and that a person can fix it')
  .option('--why', 'install nothing, and score what "fleetmend why" says of each case')
  .option('--report <file>', 'where the JSON report goes', 'build/field.json')
  .action(async (names, options) => process.exit((await field(names, options)) ? 0 : 1))
  .parseAsync()
  .catch((error) => {
    console.error(error.message);
    process.exit(2);
  });
