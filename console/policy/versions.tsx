import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { VersionView } from '../../functions/routes/policy';
import { get } from '../api';
import { Confirmation } from '../components/dialog';
import { Badge, Card, Time } from '../components/parts';
import { Notice } from '../components/states';
import { useAction } from '../use-data';

interface Props {
  versions: VersionView[];
  inForce: number;
  /** The page asks before it replaces a draft. */
  hasDraft: boolean;
  onLoad(text: string): void;
}

export function Versions({ versions, inForce, hasDraft, onLoad }: Props): JSX.Element {
  const [asked, setAsked] = useState<number>();
  const loading = useAction();
  const load = async (number: number): Promise<void> =>
    onLoad((await get<{ text: string }>(`/v1/policy/versions/${number}`)).text);
  return (
    <Card title="Versions">
      {loading.error && <Notice tone="bad">{loading.error}</Notice>}
      <ul class="rows">
        {versions.map(({ number, by, at }) => (
          <li key={number}>
            <div>
              <b>Version {number}</b>
              <small>
                {by}, <Time at={at} />
              </small>
            </div>
            {number === inForce ? (
              <Badge tone="good">In force</Badge>
            ) : (
              <button type="button" onClick={() => (hasDraft ? setAsked(number) : loading.run(() => load(number)))}>
                Load<span class="unseen"> version {number}</span>
              </button>
            )}
          </li>
        ))}
      </ul>
      {asked !== undefined && (
        <Confirmation
          title={`Replace your draft with version ${asked}?`}
          confirm="Replace it"
          isDangerous
          onConfirm={() => load(asked)}
          onClose={() => setAsked(undefined)}
        >
          <p>You have changes that are not applied, and they will be lost. The policy in force stays as it is.</p>
        </Confirmation>
      )}
    </Card>
  );
}
