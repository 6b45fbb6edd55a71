import { setFlagsFromString } from 'node:v8';
import { show } from '../output';
import { progressLine } from '../scan/progress';
import { type UsedByOptions, usedBy, type WhyOptions, why } from './ask';
import { describeUsedBy, describeWhy } from './describe';

type Printing = { json?: boolean };

/** These commands fail with 2, because 1 means that a cause was found. */
const failWithTwo = (error: Error): never => {
  throw Object.assign(error, { exitCode: 2 });
};

/** V8 takes half a second to optimise the table of wordings. That pays in a forwarder, and not for one pod's log. */
function compileWordingsQuickly(): void {
  for (const flag of ['--no-regexp-optimization', '--no-regexp-tier-up']) setFlagsFromString(flag);
}

export async function runWhy(options: WhyOptions & Printing): Promise<void> {
  compileWordingsQuickly();
  const progress = progressLine();
  const answer = await why({ ...options, onProgress: progress.show })
    .finally(progress.clear)
    .catch(failWithTwo);
  show(options, answer, describeWhy);
  process.exitCode = answer.verdict === 'credential' || answer.verdict === 'failing' ? 1 : 0;
}

export async function runUsedBy(options: UsedByOptions & Printing): Promise<void> {
  const progress = progressLine();
  progress.show(`Looking for the users of ${options.object}`);
  show(options, await usedBy(options).finally(progress.clear).catch(failWithTwo), describeUsedBy);
}
