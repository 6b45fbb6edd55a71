import { execFileSync } from 'node:child_process';
import { awsEnv, packageService } from '../lab/aws';
import { functionsOf, unzipped } from '../lab/lambda';
import { tool } from '../lab/tools';
import { median, report, timed } from './figures';

/** From starting Node until the zipped bundle has loaded and made its handler and clients. */
export async function coldStart() {
  const env = {
    ...awsEnv('http://127.0.0.1:1'),
    TABLE: 'table',
    BUS: 'bus',
    METRICS: 'metrics',
    NODE_NO_WARNINGS: '1',
  };
  const functions = functionsOf(await packageService());
  // Node 24 is the runtime. Conda's build of it is slow to start, which flatters the ratio, so this Node is timed too.
  const nodes = [
    ['24', tool('node')],
    [process.versions.node.split('.')[0], process.execPath],
  ];
  for (const [major, node, definition] of nodes.flatMap((each) => functions.map((one) => [...each, one]))) {
    const [file] = unzipped(definition);
    const rounds = [];
    for (let round = 0; round < 21; round++) {
      rounds.push([
        await timed(() => execFileSync(node, [file], { env })),
        await timed(() => execFileSync(node, ['-e', '0'], { env })),
      ]);
    }
    const [value, baseline] = [0, 1].map((side) => median(rounds.map((round) => round[side])));
    report(`Cold start of ${definition.FunctionName.split('-').at(-1)} on Node ${major}`, {
      value,
      baseline,
      unit: 'ms',
    });
  }
}
