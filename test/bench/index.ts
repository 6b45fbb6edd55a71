import { spawnSync } from 'node:child_process';
import { cpus, totalmem } from 'node:os';
import { cleanUp } from '../lab/processes';
import { KUBERNETES_VERSION } from '../lab/tools';
import { agent, manyBindings } from './agent';
import { audit } from './audit';
import { coldStart } from './cold-start';
import { consolePage } from './console';
import { credentials } from './credentials';
import { fixCharts } from './fix-charts';
import { fleet } from './fleet';
import { forwarder } from './forwarder';
import { group } from './group';
import { ingest } from './ingest';
import { largeInputs } from './large-inputs';
import { largeObjects } from './large-objects';
import { logs } from './logs';
import { onCall } from './on-call';
import { outage } from './outage';
import { failingPods, manyPods } from './pods';
import { repair } from './repair';
import { scale } from './scale';
import { scan } from './scan';
import { sharedReads } from './shared-reads';
import { teamPages } from './teams';
import { why } from './why';

const BENCHMARKS = {
  forwarder,
  'failing-pods': failingPods,
  'many-pods': manyPods,
  repair,
  'large-objects': largeObjects,
  logs,
  audit,
  'cold-start': coldStart,
  fleet,
  outage,
  scale,
  teams: teamPages,
  credentials,
  console: consolePage,
  'shared-reads': sharedReads,
  group,
  'on-call': onCall,
  ingest,
  'large-inputs': largeInputs,
  agent,
  'many-bindings': manyBindings,
  scan,
  'fix-charts': fixCharts,
  why,
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
if (!chosen.every((name) => name in BENCHMARKS)) {
  console.error(`The benchmarks are: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(2);
}

if (chosen.length === 1) await BENCHMARKS[chosen[0]]().finally(cleanUp);
else {
  console.log(
    `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB; Node ${process.version}; Kubernetes ${KUBERNETES_VERSION}`,
  );
  // Each in a process of its own: one's heap would slow the next one's timings and spawns.
  for (const name of chosen) {
    if (spawnSync(process.execPath, [...process.execArgv, process.argv[1], name], { stdio: 'inherit' }).status !== 0)
      process.exitCode = 1;
  }
}
