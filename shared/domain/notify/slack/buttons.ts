import type { Incident } from '../../incident/incident';
import type { Next } from '../../queries/next';
import type { Action } from '../../queries/next-actions';
import { plainText } from './blocks';
import { allows, offerOf } from './offers';
import type { Scope } from './threads';

export const SNOOZE_LENGTHS = { '1h': '1 hour', '4h': '4 hours', '1d': '1 day', '7d': '7 days' };

export const LABELS: Record<Action | 'pause', string> = {
  approve: 'Approve',
  recheck: 'Check again',
  'pull-request': 'Open a pull request',
  reject: 'Reject',
  undo: 'Undo',
  cancel: 'Cancel',
  'clear-snooze': 'End the snooze',
  snooze: 'Snooze',
  pause: 'Pause all repairs',
};

const confirm = (title: string, text: string): object => ({
  title: plainText(title),
  text: plainText(text),
  confirm: plainText(title),
  deny: plainText('Cancel'),
});

const CONFIRMATIONS: Partial<Record<Action | 'pause', object>> = {
  undo: confirm('Undo', 'Every repair of this fault is taken back, earlier ones too, and the fault will return.'),
  pause: confirm('Pause', 'No new repair starts in any cluster until someone runs "fleetmend resume".'),
};

/** A recheck is possible nearly always, so it has a button only when it is the main action. */
const OTHER_ACTIONS: Action[] = ['approve', 'pull-request', 'reject', 'undo', 'cancel', 'clear-snooze', 'snooze'];

interface Situation {
  /** Of each member, most urgent first. */
  nexts: Next[];
  mayPause: boolean;
  now: number;
}

/** The block of buttons, if there are any. The main one comes first, and is the only one with a colour. */
export function buttonsFor(members: Incident[], scope: Scope, { nexts, mayPause, now }: Situation): object[] {
  const { fingerprint, channel, from } = scope;
  const valueWith = (seal: string): string => JSON.stringify({ version: 1, fingerprint, channel, from, seal });
  const mains = nexts.flatMap(({ main }) => main ?? []);
  const offers = [...new Set([...mains, ...OTHER_ACTIONS])]
    .filter((action) => nexts.some((next) => allows(next, action)))
    .map((action) => ({ action, ...offerOf(action, members, now) }))
    .filter(({ incidents }) => incidents.length > 0);

  function element(action: Action | 'pause', seal: string, clusters: number, isMain: boolean): object {
    const where = `${action === 'snooze' ? 'in' : 'for'} ${clusters} clusters`;
    const text = plainText(clusters > 1 ? `${LABELS[action]} ${where}` : LABELS[action]);
    if (action === 'snooze') {
      const options = Object.entries(SNOOZE_LENGTHS).map(([value, length]) => ({
        text: plainText(`For ${length}`),
        value,
      }));
      return { type: 'static_select', action_id: action, placeholder: text, options };
    }
    const style = isMain ? 'primary' : undefined;
    return { type: 'button', action_id: action, text, value: valueWith(seal), style, confirm: CONFIRMATIONS[action] };
  }
  const elements = offers.map(({ action, seal, incidents }, at) =>
    element(action, seal, incidents.length, at === 0 && mains.includes(action)),
  );
  const isOver = members.every((each) => each.state === 'resolved');
  if (mayPause && !isOver) elements.push(element('pause', '', 1, false));
  // A menu's options have little room for a value, so the block's id carries it.
  const snooze = offers.find(({ action }) => action === 'snooze');
  return elements.length > 0 ? [{ type: 'actions', block_id: snooze && valueWith(snooze.seal), elements }] : [];
}
