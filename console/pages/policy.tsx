import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Document, isScalar, parse, visit } from 'yaml';
import type { VersionView } from '../../functions/routes/policy';
import type { PolicyChange } from '../../shared/domain/jobs/policy-preview';
import { call, change, get, type Listing, withQuery } from '../api';
import { Confirmation } from '../components/dialog';
import { Badge, Card, PageHead, Time } from '../components/parts';
import { Empty, Loaded, Notice, Warnings } from '../components/states';
import { RowLink, Table } from '../components/table';
import { incidentUrl } from '../location';
import { hasScope, useSession } from '../session';
import { useAction, useData } from '../use-data';
import { counted, targetWords } from '../words';

const POLL_MS = 15_000;
const SHOWN_CHANGES = 200;

/** What a person is writing, and the version that was in force when they began. */
interface Draft {
  text: string;
  replaces: number;
}

interface DryRun extends Listing<PolicyChange> {
  draft: Draft;
  policy: unknown;
  notes?: string[];
}

/** With lists of names on one line, as people write them. */
function asYaml(policy: unknown): string {
  const document = new Document(policy, { aliasDuplicateObjects: false });
  visit(document, { Seq: (_, list) => void Object.assign(list, { flow: list.items.every(isScalar) }) });
  return document.toString({ flowCollectionPadding: false });
}

async function readInForce(): Promise<{ versions: VersionView[]; draft: Draft; warnings: string[] }> {
  // The number first: if the policy changes in between, an apply is refused, and overwrites nothing.
  const { items: versions } = await get<Listing<VersionView>>('/v1/policy/versions', { limit: 20 });
  const [policy, warnings] = await Promise.all([get('/v1/policy'), get<Listing<string>>('/v1/policy/warnings')]);
  return { versions, draft: { text: asYaml(policy), replaces: versions[0]?.number ?? 0 }, warnings: warnings.items };
}

const readVersion = async (number: number): Promise<string> =>
  asYaml((await get<{ policy: unknown }>(`/v1/policy/versions/${number}`)).policy);

async function dryRunOf(draft: Draft): Promise<DryRun> {
  const policy = parse(draft.text, { merge: true, prettyErrors: true });
  if (!policy) throw new Error('It is empty. For the default policy, write {}');
  const whole = await call<DryRun>('POST', '/v1/policy/dry-run', policy);
  for (let after = whole.next; after; ) {
    const { items, next } = await call<DryRun>('POST', withQuery('/v1/policy/dry-run', { after }), policy);
    whole.items.push(...items);
    after = next;
  }
  return { ...whole, draft, policy };
}

const outcomeWords = ({ action, approvals = 1, rule }: PolicyChange['after']): string =>
  `${action}${approvals > 1 ? ` by ${approvals}` : ''}${rule ? ` (${rule.name ?? `rule ${rule.number}`})` : ''}`;

function effectOf({ items }: DryRun): string {
  const released = items.filter((each) => each.released).length;
  if (items.length === 0) return 'No waiting incident would change.';
  return `${counted(items.length, 'waiting incident')} would change, and ${released || 'none'} of them would be repaired with nobody asked.`;
}

const Changes = ({ dryRun }: { dryRun: DryRun }): JSX.Element => (
  <>
    <Warnings of={dryRun.warnings} />
    <p role="status">
      <b>{effectOf(dryRun)}</b> <span class="muted">{dryRun.notes?.join(' ')}</span>
    </p>
    {dryRun.items.length > 0 && (
      <Table
        rows={dryRun.items.toSorted((a, b) => Number(b.released) - Number(a.released)).slice(0, SHOWN_CHANGES)}
        keyOf={({ id }) => id}
        columns={{
          Incident: (each) => (
            <RowLink href={incidentUrl(each)} target="_blank" name={targetWords(each)} about={each.cluster} />
          ),
          Before: ({ before }) => outcomeWords(before),
          After: ({ after, released }) =>
            released ? <Badge tone="warn">{outcomeWords(after)}</Badge> : outcomeWords(after),
        }}
      />
    )}
    {dryRun.items.length > SHOWN_CHANGES && (
      <p class="more">These are the first {SHOWN_CHANGES}. "fleetmend policy apply --dry-run" lists them all.</p>
    )}
  </>
);

/** By person. A draft outlasts a visit to another page, and the end of a session. */
const drafts = new Map<string, Draft | undefined>();
window.addEventListener('beforeunload', (event) => [...drafts.values()].some(Boolean) && event.preventDefault());

export function Policy(): JSX.Element {
  const { me } = useSession();
  const mayApply = hasScope(me, 'admin');
  const inForce = useData('policy', readInForce, POLL_MS);
  const [edited, setEdited] = useState(drafts.get(me.name));
  useEffect(() => void drafts.set(me.name, edited), [me.name, edited]);
  const [lastRun, setLastRun] = useState<DryRun>();
  const [step, setStep] = useState<'asking' | 'applied'>();
  const action = useAction();

  return (
    <>
      <PageHead
        title="Policy"
        about="It decides what is repaired unasked, who must approve the rest, and who sees what."
      />
      <Loaded data={inForce}>
        {({ versions, draft: current, warnings }) => {
          const draft = edited ?? current;
          const dryRun = lastRun?.draft.text === draft.text ? lastRun : undefined;
          const version = current.replaces ? `version ${current.replaces}` : 'the default';
          const edit = (text: string): void => setEdited({ text, replaces: draft.replaces });
          async function apply({ policy, draft: { replaces } }: DryRun): Promise<void> {
            await change('PUT', withQuery('/v1/policy', { replaces }), policy);
            setEdited(undefined);
            setLastRun(undefined);
            setStep('applied');
          }
          return (
            <div class="columns">
              <div>
                {step === 'applied' && !edited && <Notice tone="good">The policy was applied.</Notice>}
                {draft.replaces !== current.replaces && (
                  <Notice tone="warn">
                    {versions[0]?.by} has applied version {current.replaces} since you began. Copy your changes, discard
                    them, and make them again.
                  </Notice>
                )}
                {!edited && <Warnings of={warnings} />}
                <Card title={edited ? 'Your draft' : `In force: ${version}`}>
                  <textarea
                    aria-label="The policy, in YAML"
                    value={draft.text}
                    rows={26}
                    wrap="off"
                    spellcheck={false}
                    autocapitalize="off"
                    onInput={({ currentTarget }) => edit(currentTarget.value)}
                  />
                  <p class="muted">
                    Comments are not kept. If the policy lives in Git, change it there, or the next apply undoes this.
                  </p>
                  {action.error && (
                    <Notice tone="bad">
                      <span class="lines">{action.error}</span>
                    </Notice>
                  )}
                  <div class="buttons">
                    <button
                      type="button"
                      class={dryRun ? undefined : 'primary'}
                      disabled={action.isBusy}
                      onClick={() => action.run(async () => setLastRun(await dryRunOf(draft)))}
                    >
                      {action.isBusy ? 'Working' : 'Dry run'}
                    </button>
                    {mayApply && edited && dryRun && (
                      <button type="button" class="primary" onClick={() => setStep('asking')}>
                        Apply
                      </button>
                    )}
                    {edited && (
                      <button type="button" onClick={() => action.run(async () => setEdited(undefined))}>
                        Discard the draft
                      </button>
                    )}
                  </div>
                </Card>
              </div>
              <div>
                <Card title="Dry run">
                  {dryRun ? (
                    <Changes dryRun={dryRun} />
                  ) : (
                    <Empty title="Edit the policy, and make a dry run.">
                      It lists the waiting incidents that would change, and applies nothing.
                    </Empty>
                  )}
                </Card>
                {versions.length > 0 && (
                  <Card title="Versions">
                    <ul class="rows">
                      {versions.map(({ number, by, at }) => (
                        <li key={number}>
                          <div>
                            <b>Version {number}</b>
                            <small>
                              {by}, <Time at={at} />
                            </small>
                          </div>
                          {number === current.replaces ? (
                            <Badge tone="good">In force</Badge>
                          ) : (
                            <button
                              type="button"
                              onClick={() => action.run(async () => edit(await readVersion(number)))}
                            >
                              Load<span class="unseen"> version {number}</span>
                            </button>
                          )}
                        </li>
                      ))}
                    </ul>
                  </Card>
                )}
              </div>
              {step === 'asking' && lastRun && (
                <Confirmation
                  title="Apply this policy?"
                  confirm="Apply it"
                  onConfirm={() => apply(lastRun)}
                  onClose={() => setStep((last) => (last === 'asking' ? undefined : last))}
                >
                  <p>{effectOf(lastRun)} It takes effect at once, in every cluster.</p>
                </Confirmation>
              )}
            </div>
          );
        }}
      </Loaded>
    </>
  );
}
