#!/usr/bin/env node
import { linesOfError } from '../shared/util/errors';
import { printable } from '../shared/util/printable';

const [command, ...rest] = process.argv.slice(2);
const isPlugin = process.argv[1]?.endsWith('kubectl-fleetmend');

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

try {
  // Each is loaded only when it is asked for, so that the forwarder and the agent carry nothing else.
  if (command === 'forward' || command === 'agent') (await import('../forwarder/heap')).keepHeapSmall();
  if (command === 'forward') await (await import('../forwarder/main')).forward(rest);
  else if (command === 'agent') await (await import('../agent/main')).agent(rest);
  else {
    const { program } = await import('./program');
    await (await program(isPlugin ? 'kubectl fleetmend' : undefined, command)).parseAsync();
  }
} catch (error) {
  console.error(`fleetmend: ${linesOfError(error).map(printable).join('\n')}`);
  (await import('./failure')).exitWith(error);
}
