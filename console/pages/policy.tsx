import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { VersionView } from '../../functions/routes/policy';
import { get, type Listing } from '../api';
import { Card, PageHead, Time } from '../components/parts';
import { Empty, Loaded, Notice, Warnings } from '../components/states';
import { ApplyDialog } from '../policy/apply-dialog';
import { Applied, Changes } from '../policy/changes';
import { type Draft, useDraft } from '../policy/draft';
import { type DryRun, dryRunOf } from '../policy/dry-run';
import { Editor } from '../policy/editor';
import { Versions } from '../policy/versions';
import { hasScope, useSession } from '../session';
import { useAction, useData } from '../use-data';

const POLL_MS = 15_000;

interface InForce {
  version: number;
  text: string;
  versions: VersionView[];
  warnings: string[];
}

async function readInForce(): Promise<InForce> {
  const [current, versions, warnings] = await Promise.all([
    get<Pick<InForce, 'version' | 'text'>>('/v1/policy/text'),
    get<Listing<VersionView>>('/v1/policy/versions', { limit: 20 }),
    get<Listing<string>>('/v1/policy/warnings'),
  ]);
  return { ...current, versions: versions.items, warnings: warnings.items };
}

function Workspace({ inForce: { version, text, versions, warnings } }: { inForce: InForce }): JSX.Element {
  const { me } = useSession();
  const [edited, keepDraft] = useDraft(me.name);
  const [lastRun, setLastRun] = useState<DryRun>();
  const [applied, setApplied] = useState<DryRun>();
  const [isAsking, setAsking] = useState(false);
  const action = useAction();
  const draft = edited ?? { text, replaces: version };
  const latestText = useRef(draft.text);
  latestText.current = draft.text;
  const isBehind = draft.replaces !== version;
  const dryRun = lastRun?.draft.text === draft.text && lastRun.draft.replaces === version ? lastRun : undefined;

  function setDraft(next: Draft | undefined): void {
    keepDraft(next?.text === text ? undefined : next);
    setApplied(undefined);
    action.clear();
  }
  function finish(fresh: DryRun): void {
    // Someone may have gone back and typed on while the back end was slow to answer.
    const typed = latestText.current;
    setDraft(typed === fresh.draft.text ? undefined : { text: typed, replaces: fresh.draft.replaces + 1 });
    setApplied(fresh);
  }
  const tryDraft = async (): Promise<void> => setLastRun(await dryRunOf(draft));

  return (
    <div class="columns">
      <div>
        {applied && version <= applied.draft.replaces + 1 && <Applied dryRun={applied} />}
        {isBehind && (
          <Notice
            tone="warn"
            action={
              <button type="button" onClick={() => setDraft({ ...draft, replaces: version })}>
                Go on with my draft
              </button>
            }
          >
            {versions[0]?.by} has applied version {version} since you began. Your draft would undo that change, and a
            dry run shows which lines.
          </Notice>
        )}
        {!edited && <Warnings of={warnings} />}
        <Card title={edited ? 'Your draft' : `In force: ${version ? `version ${version}` : 'the default'}`}>
          <Editor
            text={draft.text}
            isDraft={Boolean(edited)}
            onChange={(typed) => setDraft({ ...draft, text: typed })}
          />
          {action.error && <Notice tone="bad">{action.error}</Notice>}
          <div class="buttons">
            {hasScope(me, 'admin') && edited && (
              <button
                type="button"
                class="primary"
                disabled={isBehind}
                onClick={() => action.isBusy || action.run(() => tryDraft().then(() => setAsking(true)))}
              >
                Review and apply
              </button>
            )}
            <button type="button" disabled={isBehind} onClick={() => action.isBusy || action.run(tryDraft)}>
              Dry run
            </button>
            {edited && (
              <button type="button" onClick={() => setDraft(undefined)}>
                Discard the draft
              </button>
            )}
            <span class="muted" role="status">
              {action.isBusy && 'Making a dry run…'}
            </span>
          </div>
          <p class="muted">
            Comments are not kept. If the policy lives in Git, change it there, or the next apply undoes this.
          </p>
        </Card>
      </div>
      <div>
        <Card
          title="Dry run"
          aside={
            dryRun && (
              <span class="muted">
                Made <Time at={dryRun.at} />
              </span>
            )
          }
        >
          {dryRun ? (
            <Changes dryRun={dryRun} />
          ) : (
            <Empty title="A dry run applies nothing.">
              It lists the waiting incidents that would change, and who would gain or lose access.
            </Empty>
          )}
        </Card>
        {versions.length > 0 && (
          <Versions
            versions={versions}
            inForce={version}
            hasDraft={Boolean(edited)}
            onLoad={(loaded) => setDraft({ text: loaded, replaces: version })}
          />
        )}
      </div>
      {isAsking && lastRun && (
        <ApplyDialog dryRun={lastRun} onDryRun={setLastRun} onApplied={finish} onClose={() => setAsking(false)} />
      )}
    </div>
  );
}

export function Policy(): JSX.Element {
  const inForce = useData('policy', readInForce, POLL_MS);
  return (
    <>
      <PageHead
        title="Policy"
        about="It decides what is repaired unasked, who must approve the rest, and who sees what."
      />
      <Loaded data={inForce}>{(value) => <Workspace inForce={value} />}</Loaded>
    </>
  );
}
