import { Fragment, type JSX } from 'preact';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { lengthOf } from '../../shared/util/time';
import { StatusBadge } from '../components/status';
import { useSession } from '../session';
import { localTime } from '../words';
import { fateOf, type Right } from './granted';
import { placeOf, RightKind, rightGroups } from './plan';

const SNOOZE_LENGTHS = { '1h': 'An hour', '4h': '4 hours', '1d': 'A day', '7d': 'A week', '30d': '30 days' };

const toggled = (items: string[], item: string): string[] =>
  items.includes(item) ? items.filter((each) => each !== item) : [...items, item];

interface RightsProps {
  rights: Right[];
  without: string[];
  onChange(without: string[]): void;
}

export const RightsChoice = ({ rights, without, onChange }: RightsProps): JSX.Element => (
  <fieldset>
    <legend>Only the ticked rights are granted. One that you untick is remembered as a rejection.</legend>
    {rightGroups(rights)
      .flatMap((group) => group.rights)
      .map((right) => {
        const { isGranted, takenOutBy, remains } = fateOf(right, rights, without);
        const toggle = (): void => onChange(toggled(without, right.description));
        return (
          <Fragment key={right.description + right.namespace}>
            <label class="check">
              <input type="checkbox" checked={isGranted} disabled={takenOutBy.length > 0} onChange={toggle} />
              <span>
                <code>{right.description}</code> {placeOf(right)}
                {takenOutBy.length > 0 && <small>Left out with {takenOutBy.join(', ')}</small>}
              </span>
              {remains.length === 0 && <RightKind denied={right.denied} />}
            </label>
            {remains.map((part) => (
              <label key={part} class="check">
                <input type="checkbox" checked onChange={toggle} />
                <span>
                  <code>{part}</code> {placeOf(right)}
                </span>
                <RightKind denied={right.denied} />
              </label>
            ))}
          </Fragment>
        );
      })}
  </fieldset>
);

interface ClustersProps {
  members: IncidentView[];
  chosen: string[];
  onChange(ids: string[]): void;
}

export function ClusterChoice({ members, chosen, onChange }: ClustersProps): JSX.Element {
  const isAll = chosen.length === members.length;
  return (
    <fieldset class="scrolling">
      <legend>
        Clusters{' '}
        <button type="button" class="plain" onClick={() => onChange(isAll ? [] : members.map(({ id }) => id))}>
          {isAll ? 'Choose none' : 'Choose all'}
        </button>
      </legend>
      {members
        .toSorted((a, b) => a.cluster.localeCompare(b.cluster))
        .map(({ id, cluster, next }) => (
          <label key={id} class="check">
            <input type="checkbox" checked={chosen.includes(id)} onChange={() => onChange(toggled(chosen, id))} />
            <span>{cluster}</span>
            <StatusBadge of={next} />
          </label>
        ))}
    </fieldset>
  );
}

export function SnoozeLength({ length, onChange }: { length: string; onChange(length: string): void }): JSX.Element {
  const { me } = useSession();
  return (
    <div>
      <label>
        For how long
        <select value={length} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
          {Object.entries(SNOOZE_LENGTHS).map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </label>
      <small>
        Until {localTime(Date.now() + (lengthOf(length) ?? 0))}, in the name of {me.name}.
      </small>
    </div>
  );
}
