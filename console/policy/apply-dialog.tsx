import type { JSX } from 'preact';
import { change, withQuery } from '../api';
import { Confirmation } from '../components/dialog';
import { Changes } from './changes';
import { type DryRun, doesMore, dryRunOf } from './dry-run';

interface Props {
  dryRun: DryRun;
  onDryRun(fresh: DryRun): void;
  onApplied(fresh: DryRun): void;
  onClose(): void;
}

/** Faults go on arriving while this is open, so the dry run is made once more at the press. */
export function ApplyDialog({ dryRun, onDryRun, onApplied, onClose }: Props): JSX.Element {
  async function apply(): Promise<void> {
    const fresh = await dryRunOf(dryRun.draft);
    onDryRun(fresh);
    if (doesMore(fresh, dryRun))
      throw new Error('Nothing was applied, because it would now do more than you were shown. Read the list again.');
    if (!fresh.diff) throw new Error('Nothing was applied, because this policy is in force already.');
    await change('PUT', withQuery('/v1/policy', { replaces: fresh.draft.replaces }), fresh.policy);
    onApplied(fresh);
  }
  return (
    <Confirmation
      title="Apply this policy?"
      confirm="Apply it"
      objection={!dryRun.diff && 'There is nothing to apply. Comments and layout are not kept.'}
      onConfirm={apply}
      onClose={onClose}
    >
      <Changes dryRun={dryRun} />
      <p>It takes effect at once, in every cluster, and for every fault that comes later.</p>
    </Confirmation>
  );
}
