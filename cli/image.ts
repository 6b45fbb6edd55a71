import { keepHeapSmall } from '../forwarder/heap';
import { linesOfError } from '../shared/util/errors';
import { printable } from '../shared/util/printable';

// The image's entry point: "fleetmend forward", or with "agent" first, "fleetmend agent". Each loads only its own code.
keepHeapSmall();
const args = process.argv.slice(2);
try {
  if (args[0] === 'agent') await (await import('../agent/main')).agent(args.slice(1));
  else await (await import('../forwarder/main')).forward(args);
} catch (error) {
  console.error(`fleetmend: ${linesOfError(error).map(printable).join('\n')}`);
  process.exit(1);
}
