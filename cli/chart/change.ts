import type { CallerView } from '../../functions/routes/sign-in';
import type { Client } from '../client';
import { Failure } from '../failure';
import { confirm, type Lines, section, show, tell } from '../output';
import type { ChartOptions } from './helm';

/** What a command is about to do to a cluster, once its checks have passed. */
export interface ClusterChange {
  name: string;
  context: string;
  changes: string[];
}

/** The back end would refuse too, but only after the chart has been changed. */
export async function checkMayRegister(client: Client): Promise<void> {
  const { name, scopes } = await client.get<CallerView>('/v1/me');
  if (!scopes.includes('register') && !scopes.includes('admin'))
    throw new Failure('not-allowed', `${name} lacks the scope "register".`);
}

/** Says what will change, and at a terminal asks whether to go on. It answers false for a dry run. */
export async function mayGoOn(change: ClusterChange, options: ChartOptions): Promise<boolean> {
  const lines = (verb: string): Lines =>
    section(
      `The checks passed for ${change.name}, in the context ${change.context}. This ${verb}:`,
      change.changes.map((each) => each.replace(/^(?! )/, '- ')),
    );
  if (options.dryRun) {
    show(options, change, () => [lines('would'), 'Nothing was changed.']);
    return false;
  }
  tell(lines('will'));
  if (!options.yes && !options.json) await confirm('Go on?', 'Nothing was changed.');
  return true;
}
